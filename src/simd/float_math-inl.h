// Maths on vectors of float alone, which gets its last bits from fitted polynomials or from double.
#include "simd/per_target.h"

#if defined(CLIFFLESS_SIMD_FLOAT_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_SIMD_FLOAT_MATH_INL_H_
#undef CLIFFLESS_SIMD_FLOAT_MATH_INL_H_
#else
#define CLIFFLESS_SIMD_FLOAT_MATH_INL_H_
#endif

#include "simd/fits.h"
#include "simd/math-inl.h"

CLIFFLESS_BEGIN_TARGET

using Floats = Vec<float>;
using Doubles = Vec<double>;

// The lanes of a vector of float, as doubles.
struct Wide {
  using Half = hn::Half<Tag<float>>;
  Doubles half[2];

  static HWY_INLINE Wide of(Floats x) {
    return {hn::PromoteTo(Tag<double>(), hn::LowerHalf(Half(), x)),
            hn::PromoteTo(Tag<double>(), hn::UpperHalf(Half(), x))};
  }
  HWY_INLINE Floats rounded() const {
    return hn::Combine(Tag<float>(), hn::DemoteTo(Half(), half[1]), hn::DemoteTo(Half(), half[0]));
  }
};

// Computes a function in double.
template <class Body, class... Rest>
HWY_INLINE Floats widened(const Body& body, Floats x, Rest... rest) {
  return Wide{body(Wide::of(x).half[0], Wide::of(rest).half[0]...),
              body(Wide::of(x).half[1], Wide::of(rest).half[1]...)}
      .rounded();
}

// For the rare lanes that are not `served`, replaces the result by a scalar function's.
inline HWY_NOINLINE Floats patched(Floats result, Floats served, Floats x, Floats y,
                                   double (*function)(double, double)) {
  float lanes[4][kLanes<float>];
  store(result, lanes[0]), store(served, lanes[1]), store(x, lanes[2]), store(y, lanes[3]);
  for (int i = 0; i < kLanes<float>; ++i) {
    if (lanes[1][i] == 0) lanes[0][i] = static_cast<float>(function(lanes[2][i], lanes[3][i]));
  }
  return load(lanes[0]);
}

HWY_INLINE Floats unless_rare(Floats result, Mask<float> served, Floats x, Floats y,
                              double (*function)(double, double)) {
  if (HWY_LIKELY(all(served))) return result;
  return patched(result, hn::IfThenElseZero(served, splat(1.0F)), x, y, function);
}

template <class V, size_t kCount>
HWY_INLINE V odd_function(V x, const double (&coefficients)[kCount]) {
  const V z = x * x;
  return hn::MulAdd(x * z, polynomial(z, coefficients), x);
}

HWY_INLINE Floats sign_of(Floats x) { return hn::And(x, splat(-0.0F)); }

// The product of y and log2(x), as a whole number and a fraction. It needs 10 bits more than a
// float has. A fused multiply-add gives what each step has lost, and without one it is done in
// double.
HWY_INLINE Floats exponent_of_power(const Logarithm<Floats>& x, Floats y, Floats& fraction) {
  using std::numbers::log2e;
  if constexpr (HWY_NATIVE_FMA) {
    static constexpr double kAtanh[] = {2 * log2e / 3, 2 * log2e / 5, 2 * log2e / 7, 2 * log2e / 9,
                                        2 * log2e / 11};
    constexpr auto kFirst = static_cast<float>(2 * log2e);
    const Floats two = splat(2.0F), inverse = splat(1.0F) / (x.rest + two), s = x.rest * inverse,
                 z = s * s;
    const Floats s_lost = hn::NegMulAdd(s, x.rest, hn::NegMulAdd(s, two, x.rest)) * inverse;
    const Floats high = hn::MulAdd(s, splat(kFirst), x.exponent);
    Floats low = hn::MulAdd(s, splat(kFirst), x.exponent - high);
    low = hn::MulAdd(s_lost, hn::MulAdd(z, splat(kFirst), splat(kFirst)), low);
    low = hn::MulAdd(s, hn::MulAdd(z, polynomial(z, kAtanh), constant(s, 2 * log2e - kFirst)), low);
    const Floats whole = hn::Round(y * (high + low));
    fraction = hn::MulAdd(y, low, hn::MulSub(y, high, whole));
    return whole;
  } else {
    static constexpr double kAtanh[] = {2 * log2e,     2 * log2e / 3, 2 * log2e / 5,
                                        2 * log2e / 7, 2 * log2e / 9, 2 * log2e / 11};
    const Wide exponent = Wide::of(x.exponent), rest = Wide::of(x.rest), factor = Wide::of(y);
    Wide whole, part;
    CLIFFLESS_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Doubles s = rest.half[i] / (rest.half[i] + splat(2.0));
      const Doubles product =
          factor.half[i] * hn::MulAdd(s, polynomial(s * s, kAtanh), exponent.half[i]);
      whole.half[i] = hn::Round(product);
      part.half[i] = product - whole.half[i];
    }
    fraction = part.rounded();
    return whole.rounded();
  }
}

// x^y for x > 0, from x's logarithm.
HWY_INLINE Floats power_of(const Logarithm<Floats>& x, Floats y) {
  using E = Exponential<Floats>;
  Floats fraction;
  const Floats whole = exponent_of_power(x, y, fraction);
  const auto scaled = [](Floats power, Floats f) CLIFFLESS_BODY {
    return hn::MulAdd(power, f * polynomial(f, fits::kExp2), power);
  };
  if (HWY_LIKELY(all(hn::Abs(whole) < splat(126.0F))))
    return scaled(E::power_of(whole + constant(y, E::kShifter)), fraction);
  const Floats n = hn::Min(hn::Max(whole, splat(-180.0F)), splat(180.0F));
  const Mask<float> small = n < zeros<float>();
  const Floats power = E::power_of(
      n + hn::IfThenElse(small, constant(n, E::kShifter + 64), constant(n, E::kShifter - 64)));
  return scaled(power, hn::IfThenElseZero(n == whole, fraction)) *
         hn::IfThenElse(small, splat(0x1p-64F), splat(0x1p64F));
}

inline HWY_NOINLINE Floats power_of_any(Floats x, Floats y) {
  const Floats zero = zeros<float>(), inf = splat(INFINITY), size = hn::Abs(x);
  const Floats halved = y * splat(0.5F);
  const Mask<float> whole = hn::Round(y) == y, odd = hn::And(whole, hn::Round(halved) != halved);
  const Mask<float> is_zero = x == zero;
  Floats result = power_of(Logarithm<Floats>(hn::IfThenElse(is_zero, splat(1.0F), size)), y);
  result = hn::IfThenElse(hn::And(is_zero, y != zero), hn::IfThenElseZero(y < zero, inf), result);
  result = hn::IfThenElse(hn::AndNot(whole, x < zero), splat(NAN),
                          hn::Or(result, hn::IfThenElseZero(odd, sign_of(x))));
  const Mask<float> usual = hn::Or(is_zero, hn::And(size >= splat(0x1p-126F), size < inf));
  return unless_rare(result, hn::And(usual, hn::Abs(y) < inf), x, y,
                     [](double a, double b) { return std::pow(a, b); });
}

HWY_INLINE Floats power(Floats x, Floats y) {
  if (!all_ordinary(x) || !all(hn::Abs(y) < splat(INFINITY))) return power_of_any(x, y);
  return power_of(Logarithm<Floats>(x), y);
}

// x - n pi. The first part of pi has so few bits that its products are exact, for 2 n up to 2^20.
HWY_INLINE Doubles less_half_turns(Doubles x, Doubles n) {
  return hn::NegMulAdd(n, splat(0x1.0b4611a626331p-33), hn::NegMulAdd(n, splat(0x1.921fb544p1), x));
}

// sin(x + kTurn * pi / 2)
template <int kTurn>
HWY_NOINLINE Floats sine_of_large(Floats x) {
  constexpr double kShifter = 0x1.8p52;
  const Floats size = hn::Abs(x);
  Wide rest = Wide::of(size);
  Floats turns[2];
  CLIFFLESS_UNROLL
  for (int i = 0; i < 2; ++i) {
    const Doubles shifted =
        hn::MulAdd(rest.half[i], splat(std::numbers::inv_pi), splat(kTurn * 0.5)) + splat(kShifter);
    Doubles n = shifted - splat(kShifter);
    if constexpr (kTurn != 0) n = n - splat(0.5);
    rest.half[i] = less_half_turns(rest.half[i], n);
    turns[i] = hn::BitCast(Tag<float>(), shifted);
  }
  Floats sign = hn::BitCast(
      Tag<float>(), hn::ShiftLeft<31>(bits_of(hn::ConcatEven(Tag<float>(), turns[1], turns[0]))));
  if constexpr (kTurn == 0) sign = hn::Xor(sign, sign_of(x));
  return unless_rare(hn::Xor(odd_function(rest.rounded(), fits::kSin), sign), size < splat(0x1p20F),
                     x, x, [](double a, double) { return kTurn == 0 ? std::sin(a) : std::cos(a); });
}

// The same. Each part of pi has so few bits that its products with a small number are exact.
template <int kTurn>
HWY_INLINE Floats sine(Floats x) {
  const Floats size = hn::Abs(x), shifter = splat(0x1.8p23F);
  if (!all(size < splat(200.0F))) return sine_of_large<kTurn>(x);
  const Floats shifted =
      hn::MulAdd(size, constant(x, std::numbers::inv_pi), splat(kTurn * 0.5F)) + shifter;
  Floats n = shifted - shifter;
  if constexpr (kTurn != 0) n = n - splat(0.5F);
  const Floats rough = hn::NegMulAdd(n, splat(0x1.921ep1F), size);
  const Floats middle = n * splat(0x1.b544p-15F), rest = rough - middle;
  const Floats lost = hn::NegMulAdd(n, splat(0x1.0b4612p-33F), rough - rest - middle);
  const Floats z = rest * rest;
  const Floats value = rest + hn::MulAdd(rest * z, polynomial(z, fits::kSin),
                                         hn::NegMulAdd(z * splat(0.4F), lost, lost));
  const Floats sign = hn::BitCast(Tag<float>(), hn::ShiftLeft<31>(bits_of(shifted)));
  return hn::Xor(value, kTurn == 0 ? hn::Xor(sign, sign_of(x)) : sign);
}

// quarters * pi / 2 + angle, with the bits of pi that a float lacks.
HWY_INLINE Floats turned(Floats quarters, Floats angle) {
  constexpr double kQuarter = std::numbers::pi / 2;
  constexpr auto kHigh = static_cast<float>(kQuarter);
  return hn::MulAdd(quarters, splat(kHigh),
                    hn::MulAdd(quarters, constant(angle, kQuarter - kHigh), angle));
}

// asin(|x|) where that is `near` 0, and otherwise acos(|x|) / 2.
struct Arc {
  Mask<float> near;
  Floats sine, rest;  // the angle is their sum

  HWY_INLINE explicit Arc(Floats x) : near(hn::Abs(x) <= splat(0.5F)) {
    const Floats size = hn::Abs(x);
    const Floats z = hn::IfThenElse(near, x * x, hn::NegMulAdd(size, splat(0.5F), splat(0.5F)));
    sine = hn::IfThenElse(near, size, hn::Sqrt(z));
    rest = sine * z * polynomial(z, fits::kAsin);
  }
};

HWY_INLINE Floats arc_tangent(Floats y, Floats x) {
  const Floats height = hn::Abs(y), width = hn::Abs(x), larger = hn::Max(height, width);
  const Mask<float> steep = height > width;
  const Floats ratio = hn::Min(height, width) / hn::Max(larger, splat(0x1p-149F));
  const Floats backwards =
      hn::BitCast(Tag<float>(), hn::ShiftRight<31>(hn::BitCast(Tag<int32_t>(), x)));
  const Floats flip = sign_of(hn::Xor(hn::VecFromMask(Tag<float>(), steep), x));
  const Floats angle = turned(hn::IfThenElse(steep, splat(1.0F), hn::And(backwards, splat(2.0F))),
                              hn::Xor(odd_function(ratio, fits::kAtan), flip));
  return unless_rare(hn::CopySign(angle, y), height + width < splat(INFINITY), y, x,
                     [](double a, double b) { return std::atan2(a, b); });
}

HWY_INLINE Floats error_function(Floats x) {
  const Floats size = hn::Abs(x), near = hn::MulAdd(x, polynomial(x * x, fits::kErf), x);
  const Mask<float> far = size >= splat(1.0F);
  if (hn::AllFalse(Tag<float>(), far)) return near;
  const Floats exponent = polynomial(hn::Min(size, splat(4.0F)) - splat(1.0F), fits::kErfc);
  return hn::IfThenElse(far, hn::CopySign(splat(1.0F) - exponential_of_negative(exponent), x),
                        near);
}

// The standard normal distribution's share below x, to the last bit of 1/2. A NaN gives any value.
HWY_INLINE Floats normal_share(Floats x) {
  using E = Exponential<Floats>;
  const Floats size = hn::Abs(x), slope = polynomial(size, fits::kNormalTail);
  const Floats shifter = constant(x, E::kShifter - 1), shifted = hn::MulAdd(size, slope, shifter);
  const Floats fraction = hn::MulAdd(size, slope, shifter - shifted), power = E::power_of(shifted);
  const Floats tail = hn::IfThenElseZero(
      size < splat(6.5F), hn::MulAdd(power * fraction, polynomial(fraction, fits::kExp2), power));
  return hn::IfThenElse(x < zeros<float>(), tail, splat(1.0F) - tail);
}

// log(1 + e^-|x|)
template <class V>
HWY_INLINE V softened(V x) {
  const V e = decay(x);
  if constexpr (sizeof(LaneOf<V>) == 4)
    return hn::MulAdd(e * e, polynomial(e - splat(1.0F), fits::kLog1p), e);
  return log1p_inside(e);
}

CLIFFLESS_END_TARGET

#endif
