#include "ops/ops.h"
#include "ops/search/problem.h"

namespace cliffless {

Op<SearchProblem>& search_op() {
  using namespace searching;
  static auto* const op = new Op<SearchProblem>(
      {.name = "search",
       .serves = "bucketize isin",
       .serves_in_part = "searchsorted",
       .is_cheap = true,
       .functions = {std::begin(SearchProblem::kNames), std::end(SearchProblem::kNames)}},
      &invalid, &describe, {tree(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
