#include "ops/ops.h"
#include "ops/solve/problem.h"

namespace cliffless {

Op<SolveProblem>& solve_op() {
  using namespace solving;
  static auto* const op = new Op<SolveProblem>(
      {.name = "solve",
       .serves_in_part = "linalg_inv_ex _linalg_det _linalg_solve_ex",
       .is_cheap = true,
       .functions = {std::begin(SolveProblem::kNames), std::end(SolveProblem::kNames)}},
      &invalid, &describe, {lanes(), reference_algorithm(&reference)}, &exact);
  return *op;
}

}  // namespace cliffless
