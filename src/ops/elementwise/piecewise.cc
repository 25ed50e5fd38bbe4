// Functions that stock computes well by themselves. No hook has them; graphs fuse them.
#include "ops/elementwise/function-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using Floats = Vec<float>;

// It is exactly 0 and 1 outside (-3, 3). A NaN gives NaN.
HWY_INLINE Floats ramp(Floats x) {
  return at_most(splat(1.0F), at_least(zeros<float>(), (x + splat(3.0F)) * splat(1.0F / 6)));
}

Precise plain_ramp(Precise x) { return std::min<Precise>(std::max<Precise>(x + 3, 0), 6) / 6; }

constexpr Function kPiecewise[] = {
    on_floats(
        "hardsigmoid", 0.3, [](Floats x) CLIFFLESS_BODY { return ramp(x); },
        [](Precise x) { return plain_ramp(x); }),
    on_floats(
        "hardswish", 0.3, [](Floats x) CLIFFLESS_BODY { return x * ramp(x); },
        [](Precise x) { return x * plain_ramp(x); }),
    on_floats<1, 1>(
        "leaky_relu", 0.2,
        [](Floats x, Floats slope)
            CLIFFLESS_BODY { return hn::IfThenElse(x > zeros<float>(), x, x * slope); },
        [](Precise x, Precise slope) { return x > 0 ? x : x * slope; }),
    on_floats<1, 1>(
        "times", 0.2, [](Floats x, Floats factor) CLIFFLESS_BODY { return x * factor; },
        std::multiplies()),
    on_floats<1, 1>(
        "plus", 0.2, [](Floats x, Floats term) CLIFFLESS_BODY { return x + term; }, std::plus()),
};

}  // namespace

std::span<const Function> piecewise_rows() { return kPiecewise; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Function> cliffless::elementwise::piecewise() {
  return CLIFFLESS_DISPATCH(piecewise_rows);
}
#endif
