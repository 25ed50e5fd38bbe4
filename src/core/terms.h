#pragma once

#include <cmath>

namespace cliffless {

// A sum in float64 that remembers how large its terms were. Where they cancel, rounding errors are
// in proportion to the terms, and not to the sum.
struct Terms {
  double sum = 0;
  double squares = 0;

  static Terms of(double term) { return {term, term * term}; }

  Terms& operator+=(double term) {
    sum += term;
    squares += term * term;
    return *this;
  }
  Terms operator*(double factor) const { return {sum * factor, squares * factor * factor}; }

  // What such terms would add up to if their signs were random.
  double magnitude() const { return std::sqrt(squares); }
};

}  // namespace cliffless
