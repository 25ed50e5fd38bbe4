// Maths on vectors of float or double, good to a few bits of each result over the whole domain.
#include "simd/per_target.h"
#if defined(CLIFFLESS_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_SIMD_MATH_INL_H_
#undef CLIFFLESS_SIMD_MATH_INL_H_
#else
#define CLIFFLESS_SIMD_MATH_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <limits>
#include <numbers>

CLIFFLESS_BEGIN_TARGET

template <class V>
using LaneOf = hn::TFromV<V>;

// A constant of the type of `like`.
template <class V>
HWY_INLINE V constant(V /*like*/, double value) {
  return splat(static_cast<LaneOf<V>>(value));
}

template <class V>
HWY_INLINE V keeping_nan(V x, V result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

// e^x as 2^n * (1 + rest), from which e^x - 1 follows without cancelling. Highway's has neither
// that nor inf. A NaN gives any value.
template <class V>
struct Exponential {
  using T = LaneOf<V>;
  using Limits = std::numeric_limits<T>;
  static constexpr int kBias = Limits::max_exponent - 1, kBits = Limits::digits - 1;
  // Adding it rounds to a whole number, and leaves that, plus the bias, in the low bits.
  static constexpr double kShifter = 1.5 * (int64_t{1} << kBits) + kBias;

  V shifted, rest;

  // `n` is kept within the exponents of normal numbers, or `beyond` outside them.
  HWY_INLINE explicit Exponential(V x, int beyond = 0) {
    using std::numbers::ln2;
    x = hn::Min(hn::Max(x, constant(x, -(kBias + beyond) * ln2)), constant(x, (kBias + 1.4) * ln2));
    shifted = hn::MulAdd(x, constant(x, std::numbers::log2e), constant(x, kShifter));
    // The first part of ln 2 has so few bits that its product is exact.
    constexpr double kShort = sizeof(T) == 4 ? 355.0 / 512 : 0x1.62e42feep-1;
    const V n = shifted - constant(x, kShifter);
    V r = hn::NegMulAdd(n, constant(x, kShort), x);
    r = hn::NegMulAdd(
        n, constant(x, static_cast<double>(std::numbers::ln2_v<long double> - kShort)), r);
    // Taylor's series, whose next term is far below the last bit.
    constexpr int kTerms = sizeof(T) == 4 ? 7 : 13;
    double coefficient = 1 / std::tgamma(kTerms + 1);
    V sum = constant(x, coefficient);
    CLIFFLESS_UNROLL
    for (int k = kTerms; k > 2; --k) sum = hn::MulAdd(sum, r, constant(x, coefficient *= k));
    rest = hn::MulAdd(sum, r * r, r);
  }

  // 2^(n + more)
  HWY_INLINE V power(int more = 0) const {
    const Tag<hwy::MakeUnsigned<T>> bits;
    const V moved = more == 0 ? shifted : shifted + constant(rest, more);
    return hn::BitCast(Tag<T>(), hn::ShiftLeft<kBits>(hn::BitCast(bits, moved)));
  }
  // It is 0 in place of a denormal, and inf from half of the largest number on.
  HWY_INLINE V value() const { return power() * (rest + constant(rest, 1)); }
  HWY_INLINE V less_one() const { return hn::MulAdd(power(), rest, power() - constant(rest, 1)); }
};

// e^-|x|, down through the denormals.
template <class V>
HWY_INLINE V decay(V x) {
  const Exponential<V> e(hn::Neg(hn::Abs(x)), 60);
  return hn::MulAdd(e.power(64), e.rest, e.power(64)) * constant(x, 0x1p-64);
}

// For finite x > -1.
template <class V>
HWY_INLINE V log1p_inside(V x) {
  return hn::Log1p(Tag<LaneOf<V>>(), x);
}

CLIFFLESS_END_TARGET

#endif
