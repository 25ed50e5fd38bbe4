#include "ops/ops.h"
#include "ops/sort/problem.h"

namespace cliffless {

Op<SortProblem>& sort_op() {
  using namespace sorting;
  static auto* const op = new Op<SortProblem>(
      {.name = "sort",
       .serves = "sort topk kthvalue median",
       .serves_in_part = "nanmedian quantile",
       .is_cheap = true,
       .functions = {std::begin(SortProblem::kNames), std::end(SortProblem::kNames)}},
      &invalid, &describe, {network(), radix(), select(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
