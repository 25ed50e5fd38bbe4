#include "ops/normalize/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<NormalizeProblem>& normalize_op() {
  using namespace normalizing;
  static auto* const op = new Op<NormalizeProblem>(
      {.name = "normalize",
       .serves = "_softmax _log_softmax _softmax_backward_data _log_softmax_backward_data "
                 "native_layer_norm native_layer_norm_backward",
       .serves_in_part = "rms_norm",
       .is_cheap = true,
       .functions = {std::begin(NormalizeProblem::kNames), std::end(NormalizeProblem::kNames)}},
      &invalid, &describe, {rows(), columns(), reference_algorithm(&reference)}, &exact);
  return *op;
}

}  // namespace cliffless
