// Conversions between dtypes, as PyTorch makes them on x86.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "cliffless/view.h"

namespace cliffless {

// A bool's byte. Any value but 0 is true.
enum class Flag : uint8_t {};

// The dtypes that kernels on dense arrays compute in.
constexpr bool is_computable(DType dtype) {
  return dtype <= DType::kFloat64 || dtype == DType::kUInt8 || dtype >= DType::kInt32;
}

// Calls `body` with a value of such a dtype's type.
template <class Body>
__attribute__((always_inline)) inline void with_type(DType dtype, const Body& body) {
  dtype == DType::kFloat32   ? body(float{})
  : dtype == DType::kFloat64 ? body(double{})
  : dtype == DType::kUInt8   ? body(uint8_t{})
  : dtype == DType::kInt32   ? body(int32_t{})
                             : body(int64_t{});
}

template <class Body>
constexpr void for_each_computable(const Body& body) {
  body(float{}), body(double{}), body(uint8_t{}), body(int32_t{}), body(int64_t{});
}

// A float that an integer cannot hold gives its lowest value, or in under 32 bits its low bits.
template <class To, class From>
__attribute__((always_inline)) inline To converted(From value) {
  if constexpr (std::is_same_v<From, Flag> || std::is_same_v<To, Flag>) {
    return static_cast<To>(value != From{} ? 1 : 0);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr bool kWide = sizeof(To) == 8 || (std::is_same_v<To, uint8_t> && sizeof(From) == 8);
    using Wide = std::conditional_t<kWide, int64_t, int32_t>;
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<Wide>::min());
    return static_cast<To>(static_cast<Wide>(std::fabs(value) < -kLowest ? value : kLowest));
  } else {
    return static_cast<To>(value);
  }
}

// Between two contiguous views of different dtypes.
void cast(const View& to, const View& from);

}  // namespace cliffless
