// Single elements of any dtype, for references and per-channel parameters.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cliffless/view.h"

namespace cliffless {

const char* name_of(DType dtype);

inline constexpr int kDTypes = sizeof(kDTypeSizes);

template <class T>
inline constexpr DType kDTypeOf = std::is_same_v<T, float>     ? DType::kFloat32
                                  : std::is_same_v<T, double>  ? DType::kFloat64
                                  : std::is_same_v<T, uint8_t> ? DType::kUInt8
                                  : std::is_same_v<T, int32_t> ? DType::kInt32
                                                               : DType::kInt64;

constexpr bool is_half(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }

// The dtype in which kernels do the arithmetic for tensors of `dtype`.
constexpr DType compute_dtype(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

// The same for kernels that take integers too, which have at least 32 bits there.
constexpr DType widened_dtype(DType dtype) {
  return is_float(dtype) ? compute_dtype(dtype) : dtype == DType::kInt64 ? dtype : DType::kInt32;
}

// Calls `body` with a value of the type of widened_dtype().
template <class Body>
__attribute__((always_inline)) inline void with_widened(DType dtype, const Body& body) {
  dtype == DType::kFloat64 ? body(double{})
  : is_float(dtype)        ? body(float{})
  : dtype == DType::kInt64 ? body(int64_t{})
                           : body(int32_t{});
}

float half_to_float(uint16_t bits, DType dtype);
// Rounds to nearest, ties to even.
uint16_t float_to_half(float value, DType dtype);

// Calls `body` with a value of the unsigned type that has the size of `dtype`.
template <class Body>
void with_word(DType dtype, const Body& body) {
  const int64_t size = size_of(dtype);
  size == 1   ? body(uint8_t{})
  : size == 2 ? body(uint16_t{})
  : size == 4 ? body(uint32_t{})
              : body(uint64_t{});
}

int64_t read_integer(const View& view, int64_t offset);
void write_integer(const View& view, int64_t offset, int64_t value);

inline double read(const View& view, int64_t offset) {
  if (view.dtype == DType::kFloat32) return view.as<float>()[offset];
  if (view.dtype == DType::kFloat64) return view.as<double>()[offset];
  if (!is_float(view.dtype)) return static_cast<double>(read_integer(view, offset));
  return half_to_float(view.as<uint16_t>()[offset], view.dtype);
}

inline void write(const View& view, int64_t offset, double value) {
  if (view.dtype == DType::kFloat32) {
    view.as<float>()[offset] = static_cast<float>(value);
  } else if (view.dtype == DType::kFloat64) {
    view.as<double>()[offset] = value;
  } else if (is_float(view.dtype)) {
    view.as<uint16_t>()[offset] = float_to_half(static_cast<float>(value), view.dtype);
  } else {
    write_integer(view, offset, static_cast<int64_t>(value));
  }
}

inline void copy_element(const View& to, int64_t at, const View& from, int64_t offset) {
  is_float(from.dtype) ? write(to, at, read(from, offset))
                       : write_integer(to, at, read_integer(from, offset));
}

// Element `index` of an optional one-dimensional view.
inline double read_or(const View& vector, int64_t index, double absent) {
  return vector.present() ? read(vector, index * vector.stride[0]) : absent;
}

inline void write_if_present(const View& vector, int64_t index, double value) {
  if (vector.present()) write(vector, index * vector.stride[0], value);
}

}  // namespace cliffless
