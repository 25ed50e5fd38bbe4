// Integer arithmetic for tiling.
#pragma once

#include <algorithm>
#include <cstdint>

namespace cliffless {

// `a` may be negative; `b` is positive.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a >= 0 ? a / b : -((b - 1 - a) / b); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return floor_div(a + b - 1, b); }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// For cost estimates, whose products would overflow an integer.
constexpr double real(int64_t count) { return static_cast<double>(count); }

struct Range {
  int64_t first = 0;
  int64_t count = 0;

  constexpr int64_t end() const { return first + count; }
  bool operator==(const Range&) const = default;
};

// Cuts [0, total) into pieces of `step`; the last may be shorter.
struct Split {
  int64_t total = 1;
  int64_t step = 1;

  // The fewest pieces of at most about `limit`, as equal as multiples of `unit` can be.
  static constexpr Split even(int64_t total, int64_t limit, int64_t unit = 1) {
    return into(total, ceil_div(total, std::max<int64_t>(limit, 1)), unit);
  }
  static constexpr Split into(int64_t total, int64_t pieces, int64_t unit = 1) {
    return {total, std::min(total, round_up(ceil_div(total, pieces), unit))};
  }

  constexpr int64_t pieces() const { return ceil_div(total, step); }
  constexpr Range operator[](int64_t piece) const {
    return {piece * step, std::min(step, total - piece * step)};
  }

  // Takes this split's digit off the low end of a mixed-radix task number.
  constexpr Range take(int64_t& task) const {
    if (step >= total) return {0, total};
    const int64_t count = pieces();
    const Range range = (*this)[task % count];
    task /= count;
    return range;
  }
};

}  // namespace cliffless
