#include "ops/ops.h"
#include "ops/random/problem.h"

namespace cliffless {

Op<RandomProblem>& random_op() {
  using namespace drawing;
  static auto* const op = new Op<RandomProblem>(
      {.name = "random",
       .serves = "uniform normal random exponential bernoulli",
       .is_cheap = true,
       .functions = {std::begin(RandomProblem::kNames), std::end(RandomProblem::kNames)}},
      &invalid, &describe, {stream(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
