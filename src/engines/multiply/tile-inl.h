// The micro-kernel under every convolution and matrix product.
#include "simd/per_target.h"
#if defined(CLIFFLESS_ENGINES_MULTIPLY_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_ENGINES_MULTIPLY_TILE_INL_H_
#undef CLIFFLESS_ENGINES_MULTIPLY_TILE_INL_H_
#else
#define CLIFFLESS_ENGINES_MULTIPLY_TILE_INL_H_
#endif

#include <array>
#include <utility>

CLIFFLESS_BEGIN_TARGET

// The full register tile: 24 sums, 4 vectors and a broadcast out of 32 registers, or 12, 2 and 1
// out of 16. It loads 10 (or 8) times for 24 (or 12) multiply-adds, so the multipliers set the
// pace.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kRegisters == 32 ? 4 : 2;

// A kernel for each size of tile: entry(0), entry(1)..., with the numbers as compile-time
// constants.
template <int kCount, class Entry>
constexpr auto kernel_table(Entry entry) {
  return [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{entry(std::integral_constant<int, kIndex>())...};
  }(std::make_integer_sequence<int, kCount>());
}

template <class T, int kRows, int kVectors>
HWY_INLINE void clear(Vec<T> (&sums)[kRows][kVectors]) {
  CLIFFLESS_UNROLL
  for (int r = 0; r < kRows; ++r) {
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[r][v] = zeros<T>();
  }
}

// Hides how a pointer was computed. The compiler would otherwise keep its parts, and add them up
// again at every step of the inner loop.
template <class T>
HWY_INLINE const T* opaque(const T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// Keeps the compiler from loading a value again for each multiply-add that uses it, and from fusing
// a product into a sum.
template <class T>
HWY_INLINE Vec<T> in_register(Vec<T> value) {
#if HWY_ARCH_X86
  asm("" : "+v"(value.raw));
#else
  asm("" : "+w"(value.raw));
#endif
  return value;
}

// sums[r][v] += scalar(r, k) * vector(k, v), for each k below `depth`, which is at least 1. Callers
// decide through the two functions where operands live, and afterwards what becomes of the sums.
template <class T, int kRows, int kVectors, class Scalar, class Vector>
HWY_INLINE void multiply_add(int64_t depth, const Scalar& scalar, const Vector& vector,
                             Vec<T> (&sums)[kRows][kVectors]) {
  int64_t k = 0;
  do {
    Vec<T> b[kVectors];
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) b[v] = vector(k, v);
    CLIFFLESS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec<T> a = splat<T>(scalar(r, k));
      CLIFFLESS_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(a, b[v], sums[r][v]);
    }
  } while (++k < depth);
}

CLIFFLESS_END_TARGET

#endif
