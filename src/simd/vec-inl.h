// Vector helpers shared by all kernels. It comes with per_target.h.
#if defined(CLIFFLESS_SIMD_VEC_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_SIMD_VEC_INL_H_
#undef CLIFFLESS_SIMD_VEC_INL_H_
#else
#define CLIFFLESS_SIMD_VEC_INL_H_
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstdint>

#include "simd/targets.h"

CLIFFLESS_BEGIN_TARGET

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
using Mask = hn::Mask<Tag<T>>;

template <class T>
inline constexpr int kLanes = HWY_LANES(T);
inline constexpr Abilities kTarget = abilities_of(HWY_TARGET);
inline constexpr int kRegisters = kTarget.registers;

template <class T>
HWY_INLINE Vec<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

template <class T>
HWY_INLINE Vec<T> zeros() {
  return hn::Zero(Tag<T>());
}

template <class T>
HWY_INLINE Vec<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vec<T> value, T* to) {
  hn::StoreU(value, Tag<T>(), to);
}

// The first `count` lanes of a vector, for the ends of rows. Memory past them is never touched.
template <class T>
class Partial {
 public:
  HWY_INLINE explicit Partial(int64_t count)
      : count_(static_cast<int>(HWY_MIN(HWY_MAX(count, 0), kLanes<T>))),
        mask_(hn::FirstN(Tag<T>(), count_)) {}

  HWY_INLINE int count() const { return count_; }
  HWY_INLINE Vec<T> keep(Vec<T> value) const { return hn::IfThenElseZero(mask_, value); }

  // The other lanes are zero.
  HWY_INLINE Vec<T> load(const T* from) const {
    if constexpr (kTarget.masked_loads) {
      return hn::MaskedLoad(mask_, Tag<T>(), from);
    } else if constexpr (kLanes<T> <= 4) {
      return count_ == kLanes<T> ? hn::LoadU(Tag<T>(), from) : load_by_halves(Tag<T>(), from);
    } else {
      HWY_ALIGN T lanes[kLanes<T>] = {};
      for (int i = 0; i < kLanes<T>; ++i) {
        if (i < count_) lanes[i] = from[i];
      }
      return hn::Load(Tag<T>(), lanes);
    }
  }

  HWY_INLINE void store(Vec<T> value, T* to) const {
    if constexpr (kTarget.mask_registers) {
      hn::BlendedStore(value, mask_, Tag<T>(), to);
    } else if (count_ == kLanes<T>) {
      hn::StoreU(value, Tag<T>(), to);
    } else {
      store_by_halves(Tag<T>(), value, to);
    }
  }

 private:
  // A vector that is put together in memory has to wait for the stores of its lanes.
  template <class D>
  HWY_INLINE hn::Vec<D> load_by_halves(D d, const T* from) const {
    if constexpr (hn::MaxLanes(D()) == 1) {
      return hn::Zero(d);
    } else {
      const hn::Half<D> half;
      if ((count_ & hn::MaxLanes(half)) == 0)
        return hn::Combine(d, hn::Zero(half), load_by_halves(half, from));
      return hn::Combine(d, load_by_halves(half, from + hn::MaxLanes(half)), hn::LoadU(half, from));
    }
  }

  // AVX2's masked store takes over 10 cycles on AMD's cores. These branches are predicted.
  template <class D>
  HWY_INLINE void store_by_halves(D /*d*/, hn::Vec<D> value, T* to) const {
    if constexpr (hn::MaxLanes(D()) > 1) {
      const hn::Half<D> half;
      auto part = hn::LowerHalf(half, value);
      if ((count_ & hn::MaxLanes(half)) != 0) {
        hn::StoreU(part, half, to);
        part = hn::UpperHalf(half, value);
        to += hn::MaxLanes(half);
      }
      store_by_halves(half, part, to);
    }
  }

  int count_;
  Mask<T> mask_;
};

// Partial's counterpart for all lanes, so that one loop body serves both.
template <class T>
struct Whole {
  HWY_INLINE static constexpr int count() { return kLanes<T>; }
  HWY_INLINE Vec<T> keep(Vec<T> value) const { return value; }
  HWY_INLINE Vec<T> load(const T* from) const { return hn::LoadU(Tag<T>(), from); }
  HWY_INLINE void store(Vec<T> value, T* to) const { hn::StoreU(value, Tag<T>(), to); }
};

// Calls body(index, lanes) for each vector of a row of `count` elements.
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) body(i, Whole<T>());
  if (i < count) body(i, Partial<T>(count - i));
}

// Reads the vectors as one sequence, and leaves in v[i] its elements i, i + kCount, i + 2 kCount...
// kCount is a power of two.
template <class T, int kCount>
HWY_INLINE void deinterleave(Vec<T> (&v)[kCount]) {
  CLIFFLESS_UNROLL
  for (int round = 0; (1 << round) < kCount; ++round) {
    Vec<T> next[kCount];
    CLIFFLESS_UNROLL
    for (int i = 0; i < kCount / 2; ++i) {
      next[i] = hn::ConcatEven(Tag<T>(), v[2 * i + 1], v[2 * i]);
      next[i + kCount / 2] = hn::ConcatOdd(Tag<T>(), v[2 * i + 1], v[2 * i]);
    }
    CLIFFLESS_UNROLL
    for (int i = 0; i < kCount; ++i) v[i] = next[i];
  }
}

// Transposes the square of 128-bit blocks in v[first], v[first + step], ...
template <class T, class D, int kCount>
HWY_INLINE void transpose_blocks(D d, Vec<T> (&v)[kCount], int first, int step) {
  constexpr int kBlocks = kLanes<T> * sizeof(T) / 16;
  if constexpr (kBlocks == 4) {
    CLIFFLESS_UNROLL
    for (int i = first; i < kCount; i += 2 * step) {
      const Vec<T> low = v[i], high = v[i + step];
      v[i] = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(high), low);
      v[i + step] = hn::OddEvenBlocks(high, hn::SwapAdjacentBlocks(low));
    }
  }
  if constexpr (kBlocks > 1) {
    CLIFFLESS_UNROLL
    for (int i = first; i < kCount / 2; i += step) {
      const Vec<T> low = v[i], high = v[i + kCount / 2];
      v[i] = hn::ConcatLowerLower(d, high, low);
      v[i + kCount / 2] = hn::ConcatUpperUpper(d, high, low);
    }
  }
}

// The same as deinterleave on a square, but with shuffles of fixed pattern: 9 ns against 15 for
// 16 x 16 on Zen 5.
template <class T>
HWY_INLINE void transpose(Vec<T> (&v)[kLanes<T>]) {
  const Tag<T> d;
  const Tag<double> pairs;
  const auto zip = [&](auto tag, int i, int j) CLIFFLESS_BODY {
    const auto a = hn::BitCast(tag, v[i]), b = hn::BitCast(tag, v[j]);
    v[i] = hn::BitCast(d, hn::InterleaveLower(tag, a, b));
    v[j] = hn::BitCast(d, hn::InterleaveUpper(tag, a, b));
  };
  constexpr int kPerBlock = 16 / sizeof(T);
  CLIFFLESS_UNROLL
  for (int i = 0; i < kLanes<T>; i += kPerBlock) {
    zip(d, i, i + 1);
    if constexpr (kPerBlock == 4) {
      zip(d, i + 2, i + 3);
      zip(pairs, i, i + 2);
      zip(pairs, i + 1, i + 3);
      const Vec<T> second = v[i + 2];
      v[i + 2] = v[i + 1];
      v[i + 1] = second;
    }
  }
  CLIFFLESS_UNROLL
  for (int i = 0; i < kPerBlock; ++i) transpose_blocks<T>(d, v, i, kPerBlock);
}

// Integers wrap around. Old releases of Highway lack the product of int64.
template <class T>
HWY_INLINE Vec<T> times(Vec<T> a, Vec<T> b) {
  if constexpr (std::is_same_v<T, int64_t>) {
    const Tag<uint32_t> halves;
    const auto low = [&](auto x, auto y) CLIFFLESS_BODY {
      return hn::MulEven(hn::BitCast(halves, x), hn::BitCast(halves, y));
    };
    const auto x = hn::BitCast(Tag<uint64_t>(), a), y = hn::BitCast(Tag<uint64_t>(), b);
    const auto cross = low(hn::ShiftRight<32>(x), y) + low(x, hn::ShiftRight<32>(y));
    return hn::BitCast(Tag<T>(), low(x, y) + hn::ShiftLeft<32>(cross));
  } else {
    return a * b;
  }
}

// These let a NaN in `value` through. Highway's Max and Min do that only on x86, where they give
// their second operand.
template <class V>
HWY_INLINE V at_least(V bound, V value) {
  return HWY_ARCH_X86 ? hn::Max(bound, value) : hn::IfThenElse(value < bound, bound, value);
}

template <class V>
HWY_INLINE V at_most(V bound, V value) {
  return HWY_ARCH_X86 ? hn::Min(bound, value) : hn::IfThenElse(value > bound, bound, value);
}

template <class T>
HWY_INLINE T sum_of_lanes(Vec<T> value) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), value));
}

CLIFFLESS_END_TARGET

#endif
