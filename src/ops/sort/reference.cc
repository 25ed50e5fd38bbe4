#include <numeric>
#include <vector>

#include "core/exact.h"
#include "ops/checks.h"
#include "ops/sort/problem.h"

namespace cliffless::sorting {

void reference(const SortProblem& p) {
  std::vector<int64_t> order(p.length());
  for (int64_t line = 0; line < p.input.elements() / p.length(); ++line) {
    const View input = line_of(p.input, p.dim, line), values = line_of(p.values, p.dim, line),
               indices = line_of(p.indices, p.dim, line);
    const auto at = [&](int64_t i) { return read_exact(input, i * input.stride[0]); };
    std::iota(order.begin(), order.end(), 0);
    const auto nan = std::ranges::find_if(order, [&](int64_t i) { return at(i).is_nan(); });
    if (p.function == SortProblem::kMedian && nan != order.end()) {
      order[p.first_rank] = *nan;
    } else {
      const auto before = [&](int64_t a, int64_t b) {
        if (p.descending) std::swap(a, b);
        return at(a) < at(b) || (!at(a).is_nan() && at(b).is_nan());
      };
      p.is_stable ? std::stable_sort(order.begin(), order.end(), before)
                  : std::sort(order.begin(), order.end(), before);
    }
    for (int64_t i = 0; i < p.ranks().count; ++i) {
      write_exact(values, i * values.stride[0], at(order[p.first_rank + i]));
      write_integer(indices, i * indices.stride[0], order[p.first_rank + i]);
    }
  }
}

}  // namespace cliffless::sorting
