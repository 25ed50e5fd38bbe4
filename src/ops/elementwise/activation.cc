// Each activation is one exponential and one division, in a form that does not cancel.
#include "ops/elementwise/activation.h"

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/elementwise/activation.cc"
#include <hwy/foreach_target.h>

#include "simd/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {
namespace {

using V = Vec<float>;

// e^x as power * (1 + rest). It is 0 below -87.7 and inf above 88.4; a NaN gives any value.
struct Exponential {
  V power, rest;

  HWY_INLINE explicit Exponential(V x) {
    x = hn::Min(hn::Max(x, splat(-88.0F)), splat(89.0F));
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves it, plus the bias, in the low bits.
    const V shifter = splat(0x1.8p23F + 127);
    const V shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), shifter);
    power = hn::BitCast(Tag<float>(), hn::ShiftLeft<23>(hn::BitCast(Tag<uint32_t>(), shifted)));
    // The first part of ln 2 has so few bits that its product is exact.
    constexpr double kShort = 355.0 / 512;
    const V n = shifted - shifter;
    V r = hn::NegMulAdd(n, splat<float>(kShort), x);
    r = hn::NegMulAdd(n, splat(static_cast<float>(std::numbers::ln2 - kShort)), r);
    // Taylor's series, whose next term is under 6e-9.
    V sum = splat(1.0F / 5040);
    CLIFFLESS_UNROLL
    for (const float factorial : {720.0F, 120.0F, 24.0F, 6.0F, 2.0F})
      sum = hn::MulAdd(sum, r, splat(1 / factorial));
    rest = hn::MulAdd(sum, r * r, r);
  }

  HWY_INLINE V value() const { return power * (rest + splat(1.0F)); }
};

// factor * sigmoid(x)
HWY_INLINE V gated(V factor, V x) {
  return factor / (Exponential(hn::Neg(x)).value() + splat(1.0F));
}

HWY_INLINE V tanh_of(V x) {
  const Exponential e(hn::Min(hn::Abs(x + x), splat(40.0F)));
  const V less_one = hn::MulAdd(e.power, e.rest, e.power - splat(1.0F));
  // Near 1 the quotient's rounding would make the function step back.
  const auto large = less_one > splat(2.0F);
  const V quotient = hn::IfThenElse(large, splat(2.0F), less_one) / (less_one + splat(2.0F));
  return hn::CopySign(hn::IfThenElse(large, splat(1.0F) - quotient, quotient), x);
}

// x * tanh(log(1 + e^x))
HWY_INLINE V mish_of(V x) {
  const V e = Exponential(hn::Min(x, splat(20.0F))).value();
  const V above = e * (e + splat(2.0F));
  return x * (above / (above + splat(2.0F)));
}

HWY_INLINE V gelu_of(V x) {
  constexpr double kScale = 2 * elementwise::kGeluScale;
  const V cubic = splat(static_cast<float>(kScale * elementwise::kGeluCubic));
  return gated(x, x * hn::MulAdd(x * x, cubic, splat(static_cast<float>(kScale))));
}

template <class Body>
HWY_INLINE void map_vectors(float* to, const float* from, int64_t count, const Body& body) {
  for_each_vector<float>(count, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
    const V x = lanes.load(from + i);
    lanes.store(hn::IfThenElse(hn::IsNaN(x), x, body(x)), to + i);
  });
}

}  // namespace

void activate_floats(Function function, float* to, const float* from, int64_t count) {
  switch (function) {
    case Function::kSigmoid:
      return map_vectors(to, from, count, [](V x) CLIFFLESS_BODY { return gated(splat(1.0F), x); });
    case Function::kSilu:
      return map_vectors(to, from, count, [](V x) CLIFFLESS_BODY { return gated(x, x); });
    case Function::kTanh:
      return map_vectors(to, from, count, [](V x) CLIFFLESS_BODY { return tanh_of(x); });
    case Function::kMish:
      return map_vectors(to, from, count, [](V x) CLIFFLESS_BODY { return mish_of(x); });
    default:
      return map_vectors(to, from, count, [](V x) CLIFFLESS_BODY { return gelu_of(x); });
  }
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cliffless {

HWY_EXPORT(activate_floats);

void elementwise::activate(Function function, float* to, const float* from, int64_t count) {
  CLIFFLESS_DISPATCH(activate_floats, function, to, from, count);
}

}  // namespace cliffless
#endif
