// Functions of statistics, and losses: functions of the op `elementwise`.
#include "ops/elementwise/function-inl.h"
#include "simd/float_math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

HWY_INLINE Floats inverse_erf(Floats x) {
  const Floats one = splat(1.0F), size = hn::Abs(x);
  const Floats w = hn::Neg(Logarithm<Floats>((one - size) * (one + size)).value());
  const Mask<float> central = size < splat(0.9966F);
  const Floats result = x * polynomial(w, fits::kErfinv);
  if (HWY_LIKELY(all(central))) return result;
  const Floats tail = x * polynomial(hn::Sqrt(w) - splat(3.0F), fits::kErfinvTail);
  const Floats outside = hn::IfThenElse(size == one, x * splat(INFINITY), splat(NAN));
  return hn::IfThenElse(central, result, hn::IfThenElse(size < one, tail, outside));
}

// By Newton's steps, which come from below.
Precise plain_inverse_erf(Precise x) {
  if (!(std::fabs(x) < 1)) return std::fabs(x) == 1 ? x * INFINITY : NAN;
  Precise y = 0;
  for (int step = 0; step < 60; ++step)
    y += (x - std::erf(y)) * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi_v<Precise>);
  return std::copysign(y, x);
}

// For x > 0, and to a float's precision. The fit holds from 1/2 to 8, and Stirling's series above.
HWY_INLINE Doubles log_gamma(Doubles x) {
  const Doubles one = splat(1.0), log = Logarithm<Doubles>(x).value<5>();
  const Mask<double> low = x<splat(0.5), high = x> splat(8.0);
  const Doubles y = hn::IfThenElse(low, x + one, x);
  const Doubles t = one / hn::IfThenElse(high, x, y + splat(2.0));
  const Doubles fitted =
      hn::MulSub((y - one) * (y - splat(2.0)) * t, polynomial(t - splat(0.25), fits::kLgamma),
                 hn::IfThenElseZero(low, log));
  constexpr double kHalfLogTau = 0.9189385332046728;
  const Doubles series =
      hn::MulAdd(hn::MulAdd(t * t, splat(-1.0 / 360), splat(1.0 / 12)), t, splat(kHalfLogTau));
  // Adding 0 makes the zero at 1 a positive one.
  return hn::IfThenElse(high, hn::MulAdd(x - splat(0.5), log, series - x), fitted + splat(0.0));
}

// The factors of 1 / x^2, 1 / x^4... in log(x) - 1 / (2 x) - digamma(x).
constexpr double kDigammaSeries[] = {1.0 / 12,  -1.0 / 120,     1.0 / 252, -1.0 / 240,
                                     1.0 / 132, -691.0 / 32760, 1.0 / 12};

// For x > 0. Six steps of the recurrence take it to where the series is good; they pair up.
HWY_INLINE Doubles digamma(Doubles x) {
  const Doubles y = x + splat(6.0), t = splat(1.0) / y, z = t * t;
  const Doubles a = x * (x + splat(5.0)), b = a + splat(4.0), c = a + splat(6.0);
  const Doubles steps = (x + x + splat(5.0)) * hn::MulAdd(a, b + c, b * c) / (a * b * c);
  return Logarithm<Doubles>(y).value<7>() -
         hn::MulAdd(z, polynomial(z, kDigammaSeries), hn::MulAdd(t, splat(0.5), steps));
}

template <class T>
T plain_digamma(T x) {
  constexpr T kPi = std::numbers::pi_v<T>;
  if (x == 0) return -1 / x;
  if (x < 0)
    return x == std::trunc(x) ? NAN
                              : plain_digamma(1 - x) - kPi / std::tan(kPi * (x - std::rint(x)));
  T sum = 0, power = 1;
  for (; x < 12; ++x) sum -= 1 / x;
  for (const double factor : kDigammaSeries) sum -= factor * (power /= x * x);
  return sum + std::log(x) - 1 / (2 * x);
}

HWY_INLINE Mask<float> is_positive(Floats x) {
  return hn::And(x > zeros<float>(), x < splat(INFINITY));
}

// The host raises its own error.
template <class V>
HWY_INLINE void require_probabilities(V x, V y) {
  const V zero = constant(x, 0), one = constant(x, 1);
  if (!all(hn::And(hn::And(x >= zero, x <= one), hn::And(y >= zero, y <= one))))
    throw Unavailable("a probability is not between 0 and 1");
}

constexpr Function kRows[] = {
    on_floats(
        "erf", 1.5, [](Floats x) CLIFFLESS_BODY { return error_function(x); },
        [](Precise x) { return std::erf(x); }),
    on_floats(
        "erfinv", 1.6, [](Floats x) CLIFFLESS_BODY { return inverse_erf(x); },
        [](Precise x) { return plain_inverse_erf(x); }),
    on_floats(
        "lgamma", 6,
        [](Floats x) CLIFFLESS_BODY {
          return unless_rare(widened([](Doubles a) CLIFFLESS_BODY { return log_gamma(a); }, x),
                             is_positive(x), x, x, [](double a, double) {
                               int sign = 0;
                               return lgamma_r(a, &sign);
                             });
        },
        [](Precise x) { return std::lgamma(x); }),
    on_floats(
        "digamma", 6,
        [](Floats x) CLIFFLESS_BODY {
          return unless_rare(widened([](Doubles a) CLIFFLESS_BODY { return digamma(a); }, x),
                             is_positive(x), x, x,
                             [](double a, double) { return plain_digamma(a); });
        },
        [](Precise x) { return plain_digamma(x); }),
    // Without a least probability, that parameter is -inf.
    on_vectors<1, 1>(
        "logit", 1.4,
        [](auto x, auto least) CLIFFLESS_BODY {
          const auto one = constant(x, 1), most = one - least;
          const auto p = hn::IfThenElse(x < least, least, hn::IfThenElse(x > most, most, x));
          return logarithm(p / (one - p));
        },
        [](Precise x, Precise least) {
          const Precise p = x < least ? least : x > 1 - least ? 1 - least : x;
          return std::log(p / (1 - p));
        }),
    on_vectors<2>(
        "xlogy", 1.1,
        [](auto x, auto y) CLIFFLESS_BODY {
          return keeping_nan(y, hn::IfThenZeroElse(x == constant(x, 0), x * logarithm(y)));
        },
        [](Precise x, Precise y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log(y); }),
    with(&Function::serves, "special_entr",
         on_vectors(
             "entr", 1.1,
             [](auto x) CLIFFLESS_BODY {
               const auto zero = constant(x, 0),
                          inside = hn::IfThenZeroElse(x == zero, hn::Neg(x) * logarithm(x));
               return hn::IfThenElse(x < zero, constant(x, -INFINITY), inside);
             },
             [](Precise x) { return x < 0    ? -HUGE_VALL
                                    : x == 0 ? 0
                                             : -x * std::log(x); })),
    on_vectors<2>(
        "logaddexp", 2,
        [](auto a, auto b) CLIFFLESS_BODY {
          const auto gap = hn::IfThenZeroElse(a == b, a - b);
          return keeping_nan(gap, hn::Max(a, b) + softened(gap));
        },
        [](Precise a, Precise b) {
          return std::max(a, b) + std::log1p(std::exp(a == b ? 0 : -std::fabs(a - b)));
        }),
    on_vectors<2>(
        "binary_cross_entropy", 2.3,
        [](auto x, auto y) CLIFFLESS_BODY {
          require_probabilities(x, y);
          const auto least = constant(x, -100);
          return hn::MulSub(y - constant(x, 1), hn::Max(logarithm_of_one_plus(hn::Neg(x)), least),
                            y * hn::Max(logarithm(x), least));
        },
        [](Precise x, Precise y) {
          return (y - 1) * std::max<Precise>(std::log1p(-x), -100) -
                 y * std::max<Precise>(std::log(x), -100);
        }),
    on_vectors<3>(
        "binary_cross_entropy_backward", 0.6,
        [](auto gradient, auto x, auto y) CLIFFLESS_BODY {
          return gradient * (x - y) / hn::Max((constant(x, 1) - x) * x, constant(x, 1e-12F));
        },
        [](Precise gradient, Precise x, Precise y) {
          return gradient * (x - y) / std::max<Precise>((1 - x) * x, 1e-12F);
        }),
};

}  // namespace

std::span<const Function> special_rows() { return kRows; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Function> cliffless::elementwise::special() {
  return CLIFFLESS_DISPATCH(special_rows);
}
#endif
