// From a vector of grid coordinates to the positions and weights of its taps along one axis.
#if defined(CLIFFLESS_OPS_GRID_SAMPLE_LOCATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_GRID_SAMPLE_LOCATE_INL_H_
#undef CLIFFLESS_OPS_GRID_SAMPLE_LOCATE_INL_H_
#else
#define CLIFFLESS_OPS_GRID_SAMPLE_LOCATE_INL_H_
#endif

#include "ops/grid_sample/problem.h"
#include "simd/gather-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {

template <class T, int kTaps>
struct Taps {
  Vec<T> position[kTaps];  // whole numbers; outside the image or NaN where not `inside`
  Vec<T> weight[kTaps];
  Mask<T> inside[kTaps];
};

// All decisions are made on floating-point values, so NaN, inf and 1e38 never become an index.
template <class T>
class Locator {
 public:
  Locator(int64_t size, Padding padding, bool align_corners)
      : padding_(padding),
        last_(static_cast<T>(size - 1)),
        scale_(static_cast<T>(align_corners ? size - 1 : size) / 2),
        low_(align_corners ? 0 : T{-0.5}),
        period_(4 * scale_) {}

  template <int kTaps>
  HWY_INLINE Taps<T, kTaps> locate(Vec<T> coordinate) const {
    const Vec<T> one = splat<T>(1);
    const Vec<T> x = hn::MulAdd(coordinate + one, splat(scale_), splat(low_));
    Taps<T, kTaps> taps;
    if constexpr (kTaps == 1) {
      taps.position[0] = hn::Round(padded(x));
      taps.weight[0] = one;
    } else if constexpr (kTaps == 2) {
      const Vec<T> moved = padded(x);
      taps.position[0] = hn::Floor(moved);
      taps.position[1] = taps.position[0] + one;
      taps.weight[1] = moved - taps.position[0];
      taps.weight[0] = one - taps.weight[1];
    } else {
      const Vec<T> floor = hn::Floor(x);
      const Vec<T> t = x - floor;
      CLIFFLESS_UNROLL
      for (int i = 0; i < 4; ++i) taps.position[i] = padded(floor + splat<T>(i - 1));
      taps.weight[0] = cubic_far(t + one);
      taps.weight[1] = cubic_near(t);
      taps.weight[2] = cubic_near(one - t);
      taps.weight[3] = cubic_far(splat<T>(2) - t);
    }
    CLIFFLESS_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      taps.inside[i] = hn::And(taps.position[i] >= zeros<T>(), taps.position[i] <= splat(last_));
    }
    return taps;
  }

  // The index of a tap, and 0 for one that is outside.
  template <int kTaps>
  static HWY_INLINE Index<T> index(const Taps<T, kTaps>& taps, int i) {
    return to_index<T>(hn::IfThenElseZero(taps.inside[i], taps.position[i]));
  }

 private:
  static constexpr T kA = sampling::kCubicA;

  static HWY_INLINE Vec<T> cubic_near(Vec<T> d) {
    return hn::MulAdd(hn::MulSub(splat(kA + 2), d, splat(kA + 3)) * d, d, splat<T>(1));
  }
  static HWY_INLINE Vec<T> cubic_far(Vec<T> d) {
    const Vec<T> inner = hn::MulAdd(hn::MulSub(splat(kA), d, splat(5 * kA)), d, splat(8 * kA));
    return hn::MulSub(inner, d, splat(4 * kA));
  }

  HWY_INLINE Vec<T> padded(Vec<T> x) const {
    if (padding_ == Padding::kZeros) return x;
    if (padding_ == Padding::kReflection) {
      const Vec<T> period = splat(period_);
      Vec<T> folded = hn::Abs(x - splat(low_));
      if (HWY_UNLIKELY(!hn::AllTrue(Tag<T>(), folded < period))) {
        folded = hn::NegMulAdd(hn::Trunc(folded / period), period, folded);
      }
      x = hn::Min(folded, period - folded) + splat(low_);
    }
    // NaN goes to 0, as in PyTorch. Max would not say so on every target.
    return hn::Min(hn::IfThenElseZero(x > zeros<T>(), x), splat(last_));
  }

  Padding padding_;
  T last_;
  T scale_;
  T low_;
  T period_;  // of the reflection
};

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
