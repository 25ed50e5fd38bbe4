#include "ops/ops.h"
#include "ops/scatter/problem.h"

namespace cliffless {

Op<ScatterProblem>& scatter_op() {
  using namespace scattering;
  static auto* const op = new Op<ScatterProblem>(
      {.name = "scatter",
       .serves = "index_add scatter_add scatter_reduce embedding_dense_backward",
       .serves_in_part = "scatter _index_put_impl _embedding_bag_dense_backward",
       .is_cheap = true,
       .functions = {std::begin(ScatterProblem::kNames), std::end(ScatterProblem::kNames)}},
      &invalid, &describe, {grouped(), elements(), reference_algorithm(&reference)}, &exact);
  return *op;
}

}  // namespace cliffless
