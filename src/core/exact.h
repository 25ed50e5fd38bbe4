// The numbers that references work with.
#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <type_traits>

#include "core/element.h"

namespace cliffless {

// The widest float. On Apple silicon it is float64, so it cannot stand in for an int64.
using Precise = long double;

// A value of any dtype.
class Exact {
 public:
  constexpr Exact() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr Exact(T value)  // NOLINT(google-explicit-constructor)
      : real_(static_cast<double>(value)), is_whole_(std::is_integral_v<T>) {
    if constexpr (std::is_integral_v<T>) whole_ = int64_t{value};
  }

  template <class T>
  constexpr T as() const {
    return std::is_integral_v<T> && is_whole_ ? static_cast<T>(whole_) : static_cast<T>(real_);
  }
  // For arithmetic that wraps around.
  constexpr uint64_t bits() const { return static_cast<uint64_t>(as<int64_t>()); }
  bool is_nan() const { return std::isnan(real_); }

  friend constexpr std::partial_ordering operator<=>(const Exact& a, const Exact& b) {
    if (a.is_whole_ && b.is_whole_) return a.whole_ <=> b.whole_;
    return a.real_ <=> b.real_;
  }
  friend constexpr bool operator==(const Exact& a, const Exact& b) { return std::is_eq(a <=> b); }

 private:
  double real_ = 0;
  int64_t whole_ = 0;
  bool is_whole_ = true;
};

inline Exact read_exact(const View& view, int64_t offset) {
  return is_float(view.dtype) ? Exact(read(view, offset)) : Exact(read_integer(view, offset));
}

inline void write_exact(const View& view, int64_t offset, Exact value) {
  is_float(view.dtype) ? write(view, offset, value.as<double>())
                       : write_integer(view, offset, value.as<int64_t>());
}

}  // namespace cliffless
