#include "gpu/rows.h"
#include "ops/batch_norm/problem.h"
#include "ops/ops.h"

namespace cliffless {

using namespace normalization;

Op<BatchNormProblem>& batch_norm_op() {
  static auto* const op = new Op<BatchNormProblem>(
      {"batch_norm", "native_batch_norm _native_batch_norm_legit"}, &invalid, &describe,
      gpu::with_rows<&on_gpu>(std::vector{tiled(), flat(), reference_algorithm(&reference)}),
      &exact);
  return *op;
}

Op<BatchNormBackwardProblem>& batch_norm_backward_op() {
  static auto* const op = new Op<BatchNormBackwardProblem>(
      {"batch_norm_backward", "native_batch_norm_backward"}, &invalid, &describe,
      {tiled_backward(), reference_algorithm(&reference_backward)}, &exact_backward);
  return *op;
}

void batch_norm(const BatchNormProblem& problem) { batch_norm_op().run(problem); }

void batch_norm_backward(const BatchNormBackwardProblem& problem) {
  batch_norm_backward_op().run(problem);
}

}  // namespace cliffless
