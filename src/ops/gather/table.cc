#include "ops/gather/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<GatherProblem>& gather_op() {
  using namespace gathering;
  static auto* const op = new Op<GatherProblem>(
      {.name = "gather",
       .serves = "gather index_select",
       .serves_in_part = "index",
       .is_cheap = true},
      &invalid, &describe, {rows(), slices(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
