// Roots, powers, logarithms and angles: functions of the op `elementwise`.
#include "ops/elementwise/function-inl.h"
#include "simd/float_math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// log(2 x) takes over from `near` where x^2 would hide a 1, and might overflow.
template <class V, class Near>
HWY_INLINE V area(V x, const Near& near) {
  const auto is_near = x < constant(x, 0x1p28);
  if (HWY_LIKELY(all(is_near))) return near(x);
  return hn::IfThenElse(is_near, near(x), logarithm(x) + constant(x, std::numbers::ln2));
}

// e^x and e^x - 1 of a float's |x|, which cannot overflow.
HWY_INLINE Exponential<Doubles> growth(Doubles x) {
  return Exponential<Doubles>(hn::Min(hn::Abs(x), splat(100.0)));
}

constexpr Function kRows[] = {
    on_vectors(
        "sqrt", 0.6, [](auto x) CLIFFLESS_BODY { return hn::Sqrt(x); },
        [](Precise x) { return std::sqrt(x); }),
    on_vectors(
        "rsqrt", 1, [](auto x) CLIFFLESS_BODY { return constant(x, 1) / hn::Sqrt(x); },
        [](Precise x) { return 1 / std::sqrt(x); }),
    on_vectors(
        "exp", 0.9, [](auto x) CLIFFLESS_BODY { return exponential(x); },
        [](Precise x) { return std::exp(x); }),
    on_vectors(
        "expm1", 0.9, [](auto x) CLIFFLESS_BODY { return exponential_less_one(x); },
        [](Precise x) { return std::expm1(x); }),
    on_vectors(
        "log", 0.9, [](auto x) CLIFFLESS_BODY { return logarithm(x); },
        [](Precise x) { return std::log(x); }),
    on_vectors(
        "log1p", 1.1, [](auto x) CLIFFLESS_BODY { return logarithm_of_one_plus(x); },
        [](Precise x) { return std::log1p(x); }),
    // In double, so that a power of the base gives a whole number.
    on_floats(
        "log2", 2,
        [](Floats x) CLIFFLESS_BODY {
          return logarithm(x, [](const Logarithm<Floats>& parts) CLIFFLESS_BODY {
            return widened(
                [](Doubles exponent, Doubles rest) CLIFFLESS_BODY {
                  return hn::MulAdd(rest, splat(std::numbers::log2e), exponent);
                },
                parts.exponent, parts.of_rest());
          });
        },
        [](Precise x) { return std::log2(x); }),
    on_floats(
        "log10", 2.5,
        [](Floats x) CLIFFLESS_BODY {
          return widened(
              [](Doubles a) CLIFFLESS_BODY {
                return logarithm(a, [](const Logarithm<Doubles>& parts) CLIFFLESS_BODY {
                  return parts.value<5>() * splat(std::numbers::log10e);
                });
              },
              x);
        },
        [](Precise x) { return std::log10(x); }),
    on_floats<2>(
        "pow", 2.2, [](Floats x, Floats y) CLIFFLESS_BODY { return power(x, y); },
        [](Precise x, Precise y) { return std::pow(x, y); }),
    on_floats(
        "sin", 1.5, [](Floats x) CLIFFLESS_BODY { return sine<0>(x); },
        [](Precise x) { return std::sin(x); }),
    on_floats(
        "cos", 1.5, [](Floats x) CLIFFLESS_BODY { return sine<1>(x); },
        [](Precise x) { return std::cos(x); }),
    on_floats(
        "tan", 3,
        [](Floats x) CLIFFLESS_BODY {
          const Floats result = widened(
              [](Doubles a) CLIFFLESS_BODY {
                const Doubles n = hn::Round(a * splat(std::numbers::inv_pi));
                const Doubles turned =
                    n + hn::CopySign(splat(0.5), hn::NegMulAdd(n, splat(std::numbers::pi), a));
                const Doubles cosine =
                    hn::Abs(odd_function(less_half_turns(a, turned), fits::kSin));
                return odd_function(less_half_turns(a, n), fits::kSin) / cosine;
              },
              x);
          return unless_rare(hn::IfThenElse(x == zeros<float>(), x, result),
                             hn::Abs(x) < splat(0x1p19F), x, x,
                             [](double a, double) { return std::tan(a); });
        },
        [](Precise x) { return std::tan(x); }),
    on_floats<2>(
        "hypot", 2,
        [](Floats x, Floats y) CLIFFLESS_BODY {
          const Floats result = widened(
              [](Doubles a, Doubles b) CLIFFLESS_BODY { return hn::Sqrt(hn::MulAdd(a, a, b * b)); },
              x, y);
          return hn::IfThenElse(hn::Or(hn::IsInf(x), hn::IsInf(y)), splat(INFINITY), result);
        },
        [](Precise x, Precise y) { return std::hypot(x, y); }),
    on_floats(
        "asin", 1.2,
        [](Floats x) CLIFFLESS_BODY {
          const Arc arc(x);
          // The large terms cancel exactly, before the small ones are added.
          constexpr auto kQuarter = static_cast<float>(std::numbers::pi / 2);
          const Floats far =
              hn::NegMulAdd(splat(2.0F), arc.sine, splat(kQuarter)) +
              hn::NegMulAdd(splat(2.0F), arc.rest, constant(x, std::numbers::pi / 2 - kQuarter));
          return hn::CopySign(hn::IfThenElse(arc.near, arc.sine + arc.rest, far), x);
        },
        [](Precise x) { return std::asin(x); }),
    on_floats(
        "acos", 1.2,
        [](Floats x) CLIFFLESS_BODY {
          const Arc arc(x);
          const Floats angle = hn::Xor(arc.sine + arc.rest, sign_of(x));
          return turned(hn::IfThenElse(arc.near, splat(1.0F),
                                       hn::IfThenElseZero(x < zeros<float>(), splat(2.0F))),
                        hn::IfThenElse(arc.near, hn::Neg(angle), angle + angle));
        },
        [](Precise x) { return std::acos(x); }),
    on_floats(
        "atan", 1.5, [](Floats x) CLIFFLESS_BODY { return arc_tangent(x, splat(1.0F)); },
        [](Precise x) { return std::atan(x); }),
    on_floats<2>(
        "atan2", 1.5, [](Floats y, Floats x) CLIFFLESS_BODY { return arc_tangent(y, x); },
        [](Precise y, Precise x) { return std::atan2(y, x); }),
    on_floats(
        "sinh", 3.5,
        [](Floats x) CLIFFLESS_BODY {
          return keeping_nan(x, hn::CopySign(widened(
                                                 [](Doubles a) CLIFFLESS_BODY {
                                                   const Doubles e = growth(a).less_one();
                                                   return (e + e / (e + splat(1.0))) * splat(0.5);
                                                 },
                                                 x),
                                             x));
        },
        [](Precise x) { return std::sinh(x); }),
    on_floats(
        "cosh", 3.5,
        [](Floats x) CLIFFLESS_BODY {
          return keeping_nan(x, widened(
                                    [](Doubles a) CLIFFLESS_BODY {
                                      const Doubles e = growth(a).value();
                                      return hn::MulAdd(e, splat(0.5), splat(0.5) / e);
                                    },
                                    x));
        },
        [](Precise x) { return std::cosh(x); }),
    on_vectors(
        "asinh", 2.5,
        [](auto x) CLIFFLESS_BODY {
          return hn::CopySign(area(hn::Abs(x),
                                   [](auto a) CLIFFLESS_BODY {
                                     const auto one = constant(a, 1);
                                     return log1p_inside(hn::MulAdd(
                                         a, a / (one + hn::Sqrt(hn::MulAdd(a, a, one))), a));
                                   }),
                              x);
        },
        [](Precise x) { return std::asinh(x); }),
    on_vectors(
        "acosh", 2.2,
        [](auto x) CLIFFLESS_BODY {
          return area(x, [](auto a) CLIFFLESS_BODY {
            const auto t = a - constant(a, 1);
            return hn::IfThenElse(t >= constant(a, 0),
                                  log1p_inside(t + hn::Sqrt(hn::MulAdd(t, t, t + t))),
                                  constant(a, NAN));
          });
        },
        [](Precise x) { return std::acosh(x); }),
    on_vectors(
        "atanh", 1.8,
        [](auto x) CLIFFLESS_BODY {
          const auto a = hn::Abs(x), one = constant(x, 1);
          const auto half = logarithm_of_one_plus((a + a) / (one - a)) * constant(x, 0.5);
          return hn::CopySign(half, x);
        },
        [](Precise x) { return std::atanh(x); }),
};

}  // namespace

std::span<const Function> elementary_rows() { return kRows; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Function> cliffless::elementwise::elementary() {
  return CLIFFLESS_DISPATCH(elementary_rows);
}
#endif
