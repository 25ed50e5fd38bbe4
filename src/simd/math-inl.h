// Maths on vectors of float or double, good to a few bits of each result over the whole domain.
#include "simd/per_target.h"
#if defined(CLIFFLESS_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_SIMD_MATH_INL_H_
#undef CLIFFLESS_SIMD_MATH_INL_H_
#else
#define CLIFFLESS_SIMD_MATH_INL_H_
#endif

#include <bit>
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

template <class V>
HWY_INLINE auto bits_of(V x) {
  return hn::BitCast(Tag<hwy::MakeUnsigned<LaneOf<V>>>(), x);
}

HWY_INLINE bool all(Mask<float> mask) { return hn::AllTrue(Tag<float>(), mask); }
HWY_INLINE bool all(Mask<double> mask) { return hn::AllTrue(Tag<double>(), mask); }

// The lowest power comes first. Even and odd powers are summed apart, which halves the latency.
template <class V, size_t kCount>
HWY_INLINE V polynomial(V x, const double (&coefficients)[kCount]) {
  const V square = x * x;
  V sums[2];
  CLIFFLESS_UNROLL
  for (size_t i = kCount - 1; i > 0; --i) {
    const V next = constant(x, coefficients[i]);
    sums[i % 2] = i + 2 >= kCount ? next : hn::MulAdd(sums[i % 2], square, next);
  }
  return hn::MulAdd(hn::MulAdd(sums[0], x, sums[1]), x, constant(x, coefficients[0]));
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
  HWY_INLINE explicit Exponential(V x, int beyond = 0)
      : Exponential(hn::Min(hn::Max(x, constant(x, -(kBias + beyond) * std::numbers::ln2)),
                            constant(x, (kBias + 1.4) * std::numbers::ln2)),
                    InRange()) {}

  struct InRange {};
  HWY_INLINE Exponential(V x, InRange /*tag*/) {
    shifted = hn::MulAdd(x, constant(x, std::numbers::log2e), constant(x, kShifter));
    // The first part of ln 2 has so few bits that its product is exact.
    constexpr double kShort = sizeof(T) == 4 ? 355.0 / 512 : 0x1.62e42feep-1;
    constexpr double kRest = sizeof(T) == 4 ? std::numbers::ln2 - kShort : 0x1.a39ef35793c76p-33;
    const V n = shifted - constant(x, kShifter);
    V r = hn::NegMulAdd(n, constant(x, kShort), x);
    r = hn::NegMulAdd(n, constant(x, kRest), r);
    rest = rest_of(r);
  }

  // e^r - 1, for |r| up to ln(2) / 2. Taylor's next term is far below the last bit.
  static HWY_INLINE V rest_of(V r) {
    constexpr int kTerms = sizeof(T) == 4 ? 7 : 13;
    double coefficient = 1 / std::tgamma(kTerms + 1);
    V sum = constant(r, coefficient);
    CLIFFLESS_UNROLL
    for (int k = kTerms; k > 2; --k) sum = hn::MulAdd(sum, r, constant(r, coefficient *= k));
    return hn::MulAdd(sum, r * r, r);
  }

  static HWY_INLINE V power_of(V shifted_exponent) {
    return hn::BitCast(Tag<T>(), hn::ShiftLeft<kBits>(bits_of(shifted_exponent)));
  }

  // 2^(n + more)
  HWY_INLINE V power(int more = 0) const {
    return power_of(more == 0 ? shifted : shifted + constant(rest, more));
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

// For x up to 1. It is 0 in place of a denormal, and NaN for a NaN.
template <class V>
HWY_INLINE V exponential_of_negative(V x) {
  const V lowest = constant(x, -Exponential<V>::kBias * std::numbers::ln2);
  const Exponential<V> e(hn::IfThenElse(x < lowest, lowest, x), typename Exponential<V>::InRange());
  return hn::MulAdd(e.power(), e.rest, e.power());
}

// From 0 through the denormals to inf.
template <class V>
HWY_INLINE V exponential(V x) {
  const Exponential<V> e(x, 60);
  const auto small = x < constant(x, 0);
  const V power = Exponential<V>::power_of(
      e.shifted + hn::IfThenElse(small, constant(x, 64), constant(x, -64)));
  return keeping_nan(x, hn::MulAdd(power, e.rest, power) *
                            hn::IfThenElse(small, constant(x, 0x1p-64), constant(x, 0x1p64)));
}

template <class V>
HWY_INLINE V exponential_less_one(V x) {
  const auto plain = hn::Abs(x) < constant(x, 40);
  const V result = hn::CopySign(Exponential<V>(x).less_one(), x);
  if (HWY_LIKELY(all(plain))) return result;
  return hn::IfThenElse(plain, result, exponential(x) - constant(x, 1));
}

// factor * sigmoid(x). A NaN in x gives any value.
template <class V>
HWY_INLINE V gated(V factor, V x) {
  // Half of the power is taken, so that it overflows no sooner than its product does.
  const V most = constant(x, (Exponential<V>::kBias + 1.4) * std::numbers::ln2),
          two = constant(x, 2);
  const Exponential<V> e(hn::Min(hn::Max(hn::Neg(x), constant(x, -50)), most),
                         typename Exponential<V>::InRange());
  return factor / hn::MulAdd(e.power(-1), hn::MulAdd(e.rest, two, two), constant(x, 1));
}

template <class V>
HWY_INLINE V hyperbolic_tangent(V x) {
  const auto two = constant(x, 2);
  const auto less_one =
      Exponential(hn::Min(hn::Abs(x + x), constant(x, 40)), typename Exponential<V>::InRange())
          .less_one();
  const auto large = less_one > two;
  const auto quotient = hn::IfThenElse(large, two, less_one) / (less_one + two);
  // The quotient is only a correction, to 1 or to half of its numerator.
  const auto whole = hn::IfThenElse(large, constant(x, 1), less_one * constant(x, 0.5));
  return keeping_nan(x, hn::CopySign(hn::NegMulAdd(whole, quotient, whole), x));
}

// A positive, normal number as 2^exponent * (1 + rest), with 1 + rest within a factor of sqrt(2)
// of 1.
template <class V>
struct Logarithm {
  using T = LaneOf<V>;
  using Bits = hwy::MakeUnsigned<T>;
  static constexpr int kBits = Exponential<V>::kBits;
  static constexpr auto kOne = std::bit_cast<Bits>(T{1});
  static constexpr auto kLeast = std::bit_cast<Bits>(std::numbers::sqrt2_v<T> / 2);

  V exponent, rest;
  Vec<Bits> shift;  // the exponent, where it lies in a number

  HWY_INLINE explicit Logarithm(V x) {
    constexpr auto kWhole = static_cast<T>(Bits{1} << kBits);
    const auto biased = hn::ShiftRight<kBits>(bits_of(x) + splat<Bits>(kOne - kLeast));
    exponent = hn::Or(hn::BitCast(Tag<T>(), biased), splat(kWhole)) -
               splat(kWhole + Exponential<V>::kBias);
    shift = hn::ShiftLeft<kBits>(biased) - splat(kOne);
    rest = scaled(x) - splat(T{1});
  }

  // x / 2^exponent
  HWY_INLINE V scaled(V x) const { return hn::BitCast(Tag<T>(), bits_of(x) - shift); }

  // log(1 + rest), by the series of atanh. Each term gives five more bits.
  template <int kTerms = sizeof(T) == 4 ? 4 : 10>
  HWY_INLINE V of_rest() const {
    const V s = rest / (rest + splat(T{2})), z = s * s;
    V sum = constant(z, 2.0 / (2 * kTerms + 1));
    CLIFFLESS_UNROLL
    for (int k = kTerms - 1; k > 0; --k) sum = hn::MulAdd(sum, z, constant(z, 2.0 / (2 * k + 1)));
    return hn::NegMulAdd(s, hn::NegMulAdd(sum, z, rest), rest);
  }

  template <int kTerms = sizeof(T) == 4 ? 4 : 10>
  HWY_INLINE V value() const {
    return hn::MulAdd(exponent, splat(std::numbers::ln2_v<T>), of_rest<kTerms>());
  }
};

// Whether all lanes are positive, normal numbers.
template <class V>
HWY_INLINE bool all_ordinary(V x) {
  return all(hn::And(x >= splat(std::numeric_limits<LaneOf<V>>::min()), x < constant(x, INFINITY)));
}

// Makes any number's logarithm of `of`, which takes a Logarithm.
template <class V, class Of>
HWY_INLINE V logarithm(V x, const Of& of) {
  if (HWY_LIKELY(all_ordinary(x))) return of(Logarithm<V>(x));
  const auto tiny = x < constant(x, 0x1p-100);
  Logarithm<V> parts(hn::IfThenElse(tiny, x * constant(x, 0x1p64), x));
  parts.exponent = parts.exponent - hn::IfThenElseZero(tiny, constant(x, 64));
  const V zero = constant(x, 0), inf = constant(x, INFINITY);
  const V outside =
      hn::IfThenElse(x == zero, hn::Neg(inf), hn::IfThenElse(x < zero, constant(x, NAN), x));
  return hn::IfThenElse(hn::And(x > zero, x < inf), of(parts), outside);
}

template <class V>
HWY_INLINE V logarithm(V x) {
  return logarithm(x, [](const Logarithm<V>& parts) CLIFFLESS_BODY { return parts.value(); });
}

// For finite x > -1. The rest is taken from x, since 1 + x is rounded.
template <class V>
HWY_INLINE V log1p_inside(V x) {
  Logarithm<V> parts(x + constant(x, 1));
  parts.rest = parts.scaled(x) +
               hn::MulAdd(parts.scaled(constant(x, 4)), constant(x, 0.25), constant(x, -1));
  return parts.value();
}

template <class V>
HWY_INLINE V logarithm_of_one_plus(V x) {
  const auto inside = hn::And(x > constant(x, -1), x < constant(x, INFINITY));
  const V result = hn::CopySign(log1p_inside(x), x);
  if (HWY_LIKELY(all(inside))) return result;
  return hn::IfThenElse(inside, result, logarithm(x + constant(x, 1)));
}

CLIFFLESS_END_TARGET

#endif
