// The functions of the op `activation`. Each is written in a form that does not cancel.
#include "ops/elementwise/function-inl.h"
#include "simd/float_math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

// sigmoid(x), and its product with sigmoid(-x). A NaN gives NaN.
template <class V>
HWY_INLINE V logistic(V x, V& slope) {
  const V e = exponential_of_negative(hn::Neg(hn::Abs(x))),
          large = constant(x, 1) / (constant(x, 1) + e);
  slope = e * large * large;
  return hn::IfThenElse(x < constant(x, 0), e * large, large);
}

Precise plain_logistic(Precise x) { return 1 / (1 + std::exp(-x)); }

constexpr Function kActivations[] = {
    on_vectors<2>(
        "silu_backward", 0.9,
        [](auto gradient, auto x) CLIFFLESS_BODY {
          auto slope = x;
          const auto gate = logistic(x, slope);
          return gradient * hn::MulAdd(x, slope, gate);
        },
        [](Precise gradient, Precise x) {
          return gradient * plain_logistic(x) * (1 + x * plain_logistic(-x));
        }),
    on_vectors<2>(
        "mish_backward", 1.1,
        [](auto gradient, auto x) CLIFFLESS_BODY {
          const auto e = Exponential(hn::Min(x, constant(x, 30))).value(), two = constant(x, 2);
          const auto above = e * (e + two), share = constant(x, 1) / (above + two);
          const auto slope = hn::IfThenElseZero(
              x < constant(x, 30), hn::MulAdd(e, e, e) * share * share * constant(x, 4));
          return gradient * hn::MulAdd(x, slope, above * share);
        },
        [](Precise gradient, Precise x) {
          const Precise t = std::tanh(std::log1p(std::exp(std::min<Precise>(x, 100))));
          return gradient * (t + x * plain_logistic(x) * (1 - t * t));
        }),
    with(&Function::serves, "gelu_backward",
         on_vectors<2>(
             "gelu_tanh_backward", 1.1,
             [](auto gradient, auto x) CLIFFLESS_BODY {
               const auto first = constant(x, 2 * kGeluScale),
                          third = x * x * constant(x, 2 * kGeluScale * kGeluCubic);
               auto slope = x;
               const auto gate = logistic(x * (first + third), slope);
               return gradient *
                      hn::MulAdd(x * slope, hn::MulAdd(third, constant(x, 3), first), gate);
             },
             [](Precise gradient, Precise x) {
               const Precise third = kGeluCubic * x * x, z = 2 * kGeluScale * x * (1 + third);
               return gradient * plain_logistic(z) *
                      (1 + x * plain_logistic(-z) * 2 * kGeluScale * (1 + 3 * third));
             })),
    on_vectors(
        "sigmoid", 0.7,
        [](auto x) CLIFFLESS_BODY { return keeping_nan(x, gated(constant(x, 1), x)); },
        [](Precise x) { return plain_logistic(x); }),
    on_vectors(
        "silu", 0.7, [](auto x) CLIFFLESS_BODY { return gated(x, x); },
        [](Precise x) { return x / (1 + std::exp(-x)); }),
    on_vectors(
        "tanh", 0.7, [](auto x) CLIFFLESS_BODY { return hyperbolic_tangent(x); },
        [](Precise x) { return std::tanh(x); }),
    on_vectors(
        "mish", 0.7,
        [](auto x) CLIFFLESS_BODY {
          const auto e = Exponential(hn::Min(x, constant(x, 20))).value();
          const auto above = e * (e + constant(x, 2));
          return x * (above / (above + constant(x, 2)));
        },
        [](Precise x) { return x * std::tanh(std::log1p(std::exp(x))); }),
    on_floats(
        "gelu", 1.1, [](Floats x) CLIFFLESS_BODY { return x * normal_share(x); },
        [](Precise x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<Precise>); }),
    part_of("gelu_backward", on_floats<2>(
                                 "gelu_backward", 2.4,
                                 [](Floats gradient, Floats x) CLIFFLESS_BODY {
                                   const Floats density =
                                       exponential_of_negative(x * x * splat(-0.5F));
                                   return gradient * hn::MulAdd(x * constant(x, kGeluScale / 2),
                                                                density, normal_share(x));
                                 },
                                 [](Precise gradient, Precise x) {
                                   return gradient / 2 *
                                          (std::erfc(-x / std::numbers::sqrt2_v<Precise>) +
                                           x * kGeluScale * std::exp(-x * x / 2));
                                 })),
    on_vectors<1, 3>(
        "elu", 0.9,
        [](auto x, auto alpha, auto scale, auto input_scale) CLIFFLESS_BODY {
          const auto positive = x > constant(x, 0);
          if (all(positive)) return x * scale;
          return hn::IfThenElse(positive, x * scale,
                                exponential_less_one(x * input_scale) * (alpha * scale));
        },
        [](Precise x, Precise alpha, Precise scale, Precise input_scale) {
          return x > 0 ? x * scale : std::expm1(x * input_scale) * alpha * scale;
        }),
    part_of("log_sigmoid", on_vectors(
                               "log_sigmoid", 1.8,
                               [](auto x) CLIFFLESS_BODY {
                                 return keeping_nan(x, hn::Min(x, constant(x, 0)) - softened(x));
                               },
                               [](Precise x) {
                                 return std::min(x, Precise{0}) -
                                        std::log1p(std::exp(-std::fabs(x)));
                               })),
    with(&Function::serves, "gelu",
         on_vectors(
             "gelu_tanh", 0.7,
             [](auto x) CLIFFLESS_BODY {
               return gated(x, x * hn::MulAdd(x * x, constant(x, 2 * kGeluScale * kGeluCubic),
                                              constant(x, 2 * kGeluScale)));
             },
             [](Precise x) {
               return x / 2 * (1 + std::tanh(kGeluScale * (x + kGeluCubic * x * x * x)));
             })),
    on_vectors<1, 2>(
        "softplus", 1.8,
        [](auto x, auto beta, auto threshold) CLIFFLESS_BODY {
          const auto z = x * beta;
          const auto smooth = (hn::ZeroIfNegative(z) + softened(z)) / beta;
          return keeping_nan(z, hn::IfThenElse(z > threshold, x, smooth));
        },
        [](Precise x, Precise beta, Precise threshold) {
          const Precise z = x * beta;
          return z > threshold
                     ? x
                     : (std::max(z, Precise{0}) + std::log1p(std::exp(-std::fabs(z)))) / beta;
        }),
    on_vectors<2, 2>(
        "softplus_backward", 0.9,
        [](auto gradient, auto x, auto beta, auto threshold) CLIFFLESS_BODY {
          const auto z = x * beta, e = decay(z), one = constant(x, 1);
          const auto slope = hn::IfThenElse(z < constant(x, 0), e, one) / (one + e);
          return keeping_nan(z, hn::IfThenElse(z > threshold, gradient, gradient * slope));
        },
        [](Precise gradient, Precise x, Precise beta, Precise threshold) {
          return x * beta > threshold ? gradient : gradient / (1 + std::exp(-x * beta));
        }),
};

}  // namespace

std::span<const Function> activation_rows() { return kActivations; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Function> cliffless::elementwise::activations() {
  return CLIFFLESS_DISPATCH(activation_rows);
}
#endif
