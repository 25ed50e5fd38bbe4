#include "core/exact.h"
#include "ops/checks.h"
#include "ops/search/problem.h"

namespace cliffless::searching {

void reference(const SearchProblem& p) {
  for (int64_t i = 0; i < p.input.elements(); ++i) {
    const Exact x = read_exact(p.input, offset_of(p.input, i));
    int64_t count = 0;
    for (int64_t j = 0; j < p.list.size[0]; ++j) {
      const Exact value = read_exact(p.list, j);
      count += p.tests_membership()                 ? value == x
               : p.function == SearchProblem::kLeft ? !(value >= x)
                                                    : !(value > x);
    }
    write_integer(
        p.output, offset_of(p.output, i),
        p.tests_membership() ? (count > 0) == (p.function == SearchProblem::kIsIn) : count);
  }
}

}  // namespace cliffless::searching
