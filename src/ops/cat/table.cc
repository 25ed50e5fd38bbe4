#include "ops/cat/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<CatProblem>& cat_op() {
  using namespace joining;
  static auto* const op =
      new Op<CatProblem>({.name = "cat", .serves = "cat", .is_cheap = true}, &invalid, &describe,
                         {tiled(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
