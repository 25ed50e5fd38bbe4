#include "core/layout.h"
#include "ops/max_pool/problem.h"
#include "ops/ops.h"

namespace cliffless {

using namespace max_pooling;

Op<MaxPoolProblem>& max_pool_op() {
  static auto* const op = new Op<MaxPoolProblem>(
      {"max_pool", "max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool2d"}, &invalid,
      &describe, {rows(), channels(), bands(), reference_algorithm(&reference)});
  return *op;
}

Op<MaxPoolProblem>& max_pool_backward_op() {
  static auto* const op = new Op<MaxPoolProblem>(
      {"max_pool_backward", "max_pool2d_with_indices_backward max_pool3d_with_indices_backward"},
      &invalid,
      [](const MaxPoolProblem& p, Key& key) {
        describe(p, key);
        key.word(" grad_layout=", layout_class(p.output));
      },
      {scatter(), reference_algorithm(&reference_backward)}, &exact_backward);
  return *op;
}

void max_pool(const MaxPoolProblem& problem) { max_pool_op().run(problem); }
void max_pool_backward(const MaxPoolProblem& problem) { max_pool_backward_op().run(problem); }

}  // namespace cliffless
