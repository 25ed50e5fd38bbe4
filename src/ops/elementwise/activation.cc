// The functions of the op `activation`. Each is written in a form that does not cancel.
#include "ops/elementwise/function-inl.h"
#include "simd/math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

// factor * sigmoid(x)
template <class V>
HWY_INLINE V gated(V factor, V x) {
  return factor / (Exponential<V>(hn::Neg(x)).value() + constant(x, 1));
}

constexpr Function kActivations[] = {
    on_vectors(
        "sigmoid", 0.7,
        [](auto x) CLIFFLESS_BODY { return keeping_nan(x, gated(constant(x, 1), x)); },
        [](Exact x) { return 1 / (1 + std::exp(-x)); }),
    on_vectors(
        "silu", 0.7, [](auto x) CLIFFLESS_BODY { return gated(x, x); },
        [](Exact x) { return x / (1 + std::exp(-x)); }),
    on_vectors(
        "tanh", 0.7,
        [](auto x) CLIFFLESS_BODY {
          const auto two = constant(x, 2);
          const auto less_one = Exponential(hn::Min(hn::Abs(x + x), constant(x, 40))).less_one();
          // Near 1 the quotient's rounding would make the function step back.
          const auto large = less_one > two;
          const auto quotient = hn::IfThenElse(large, two, less_one) / (less_one + two);
          return keeping_nan(
              x, hn::CopySign(hn::IfThenElse(large, constant(x, 1) - quotient, quotient), x));
        },
        [](Exact x) { return std::tanh(x); }),
    on_vectors(
        "mish", 0.7,
        [](auto x) CLIFFLESS_BODY {
          const auto e = Exponential(hn::Min(x, constant(x, 20))).value();
          const auto above = e * (e + constant(x, 2));
          return x * (above / (above + constant(x, 2)));
        },
        [](Exact x) { return x * std::tanh(std::log1p(std::exp(x))); }),
    with(&Function::serves, "",
         with(&Function::serves_in_part, "gelu",
              on_vectors(
                  "gelu_tanh", 0.7,
                  [](auto x) CLIFFLESS_BODY {
                    return gated(x, x * hn::MulAdd(x * x, constant(x, 2 * kGeluScale * kGeluCubic),
                                                   constant(x, 2 * kGeluScale)));
                  },
                  [](Exact x) {
                    return x / 2 * (1 + std::tanh(kGeluScale * (x + kGeluCubic * x * x * x)));
                  }))),
};

}  // namespace

std::span<const Function> activation_rows() { return kActivations; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Function> cliffless::elementwise::activations() {
  return CLIFFLESS_DISPATCH(activation_rows);
}
#endif
