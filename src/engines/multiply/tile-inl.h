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

// Calls body(row, count) for tiles of nearly equal height, since a low one would leave the
// multipliers waiting.
template <class Body>
HWY_INLINE void for_each_row_tile(int64_t rows, int64_t most, const Body& body) {
  const int64_t tiles = (rows + most - 1) / most;
  const int64_t least = rows / tiles;
  const int64_t taller = rows % tiles;
  for (int64_t i = 0, row = 0; i < tiles; ++i) {
    const int64_t count = least + (i < taller ? 1 : 0);
    body(row, count);
    row += count;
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

// The step of a product.
struct PlainStep {
  template <class V>
  static HWY_INLINE V add(V a, V b, V sum) {
    return hn::MulAdd(a, b, sum);
  }
};

// The same for an unrolled tile that takes nearly all registers. GCC would let the sums wander
// from register to register, and spill some, which costs a tenth of the speed.
struct PinnedStep {
  template <class V>
  static HWY_INLINE V add(V a, V b, V sum) {
#if HWY_ARCH_ARM_A64
    // `a` is a broadcast, which NEON does as it multiplies. Without "memory", GCC pairs each load
    // with the next step's, and runs out of registers.
    if constexpr (sizeof(hn::TFromV<V>) == 4) {
      asm volatile("fmla %0.4s, %1.4s, %2.s[0]"
                   : "+w"(sum.raw)
                   : "w"(b.raw), "w"(hn::GetLane(a))
                   : "memory");
    } else {
      asm volatile("fmla %0.2d, %1.2d, %2.d[0]"
                   : "+w"(sum.raw)
                   : "w"(b.raw), "w"(hn::GetLane(a))
                   : "memory");
    }
#else
    if constexpr (!kTarget.has_vfmadd) {
      return hn::MulAdd(a, b, sum);
    } else if constexpr (sizeof(hn::TFromV<V>) == 4) {
      asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    } else {
      asm volatile("vfmadd231pd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    }
#endif
    return sum;
  }
};

// The same where each float holds a pair of bfloat16, whose two products are both added.
template <bool kNative>
struct PairStep {
  static HWY_INLINE Vec<float> add(Vec<float> a, Vec<float> b, Vec<float> sum) {
    if constexpr (kNative) {
      // The compiler is not told of the instruction, so that it uses no other of that extension.
#if HWY_ARCH_X86
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
      asm(".arch armv8.2-a+crypto+bf16\n bfdot %0.4s, %1.8h, %2.8h"
          : "+w"(sum.raw)
          : "w"(a.raw), "w"(b.raw));
#endif
      return sum;
    } else {
      const auto low = [](Vec<float> x) CLIFFLESS_BODY {
        return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::BitCast(Tag<uint32_t>(), x)));
      };
      const Vec<float> high = hn::BitCast(Tag<float>(), splat(0xFFFF0000U));
      return hn::MulAdd(hn::And(a, high), hn::And(b, high), hn::MulAdd(low(a), low(b), sum));
    }
  }
};

// sums[r][v] += scalar(r, k) * vector(k, v), for each k below `depth`, which is at least 1. Callers
// decide through the two functions where operands live, and afterwards what becomes of the sums.
template <class T, class Step = PlainStep, int kUnrolled = 1, int kRows, int kVectors, class Scalar,
          class Vector>
HWY_INLINE void multiply_add(int64_t depth, const Scalar& scalar, const Vector& vector,
                             Vec<T> (&sums)[kRows][kVectors]) {
  const auto step = [&](int64_t k) CLIFFLESS_BODY {
    Vec<T> b[kVectors];
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) b[v] = vector(k, v);
    CLIFFLESS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec<T> a = splat<T>(scalar(r, k));
      CLIFFLESS_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = Step::add(a, b[v], sums[r][v]);
    }
  };
  int64_t k = 0;
  if constexpr (kUnrolled > 1) {
    for (; k + kUnrolled <= depth; k += kUnrolled) {
      CLIFFLESS_UNROLL
      for (int i = 0; i < kUnrolled; ++i) step(k + i);
    }
    if (k == depth) return;
  }
  do {
    step(k);
  } while (++k < depth);
}

CLIFFLESS_END_TARGET

#endif
