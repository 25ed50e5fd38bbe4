#include "ops/ops.h"
#include "ops/unique/problem.h"

namespace cliffless {

Op<UniqueProblem>& unique_op() {
  using namespace distinct;
  static auto* const op = new Op<UniqueProblem>(
      {.name = "unique", .serves = "_unique _unique2 unique_dim", .is_cheap = true}, &invalid,
      &describe, {radix(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
