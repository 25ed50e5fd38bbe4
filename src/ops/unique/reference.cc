#include <numeric>
#include <vector>

#include "core/element.h"
#include "core/exact.h"
#include "ops/unique/problem.h"

namespace cliffless::distinct {

void reference(const UniqueProblem& p) {
  const int64_t width = p.input.size[1];
  const auto at = [&](int64_t row, int64_t i) { return read_exact(p.input, row * width + i); };
  std::vector<int64_t> order(p.input.size[0]), starts;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    for (int64_t i = 0; i < width; ++i) {
      if (at(a, i).is_nan() != at(b, i).is_nan()) return at(b, i).is_nan();
      if (at(a, i) < at(b, i) || at(b, i) < at(a, i)) return at(a, i) < at(b, i);
    }
    return false;
  });
  for (int64_t rank = 0; rank < std::ssize(order); ++rank) {
    bool differs = rank == 0;
    for (int64_t i = 0; i < width && !differs; ++i)
      differs = at(order[rank], i) != at(order[rank - 1], i);
    if (differs) starts.push_back(rank);
    write_if_present(p.inverse, order[rank], real(std::ssize(starts) - 1));
  }
  const auto [values, counts] = p.reserve(std::ssize(starts));
  starts.push_back(std::ssize(order));
  for (int64_t row = 0; row + 1 < std::ssize(starts); ++row) {
    if (p.counts) counts[row] = starts[row + 1] - starts[row];
    for (int64_t i = 0; i < width; ++i)
      write_exact({values, p.input.dtype}, row * width + i, at(order[starts[row]], i));
  }
}

}  // namespace cliffless::distinct
