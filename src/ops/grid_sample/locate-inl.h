// From a vector of grid coordinates to the positions and weights of its taps.
#include "simd/per_target.h"
#if defined(CLIFFLESS_OPS_GRID_SAMPLE_LOCATE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_GRID_SAMPLE_LOCATE_INL_H_
#undef CLIFFLESS_OPS_GRID_SAMPLE_LOCATE_INL_H_
#else
#define CLIFFLESS_OPS_GRID_SAMPLE_LOCATE_INL_H_
#endif

#include "ops/grid_sample/problem.h"
#include "simd/gather-inl.h"

CLIFFLESS_BEGIN_TARGET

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
  Locator() = default;
  Locator(int64_t size, Padding padding, bool align_corners)
      : padding_(padding),
        last_(static_cast<T>(size - 1)),
        scale_(static_cast<T>(align_corners ? size - 1 : size) / 2),
        low_(align_corners ? 0 : T{-0.5}),
        period_(4 * scale_) {}

  // The position of a coordinate, in pixels. In a volume PyTorch takes NaN for a point past the
  // end, and gives a point outside no weight; in an image it does neither.
  template <int kAxes>
  HWY_INLINE Vec<T> position(Vec<T> coordinate) const {
    const Vec<T> x = hn::MulAdd(coordinate + splat<T>(1), splat(scale_), splat(low_));
    if constexpr (kAxes == 2) return x;
    if (padding_ == Padding::kZeros) return hn::IfThenElse(hn::IsFinite(x), x, splat<T>(-2));
    return hn::IfThenElse(padding_ == Padding::kBorder ? hn::Not(hn::IsNaN(x)) : hn::IsFinite(x), x,
                          splat(last_));
  }

  template <int kTaps>
  HWY_INLINE Taps<T, kTaps> locate(Vec<T> x) const {
    const Vec<T> one = splat<T>(1);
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

  // How fast each weight of locate(x) changes with the coordinate.
  template <int kTaps>
  HWY_INLINE void slopes(Vec<T> x, Vec<T> (&slope)[kTaps]) const {
    Vec<T> rate = splat(scale_);
    if constexpr (kTaps == 4) {
      const Vec<T> t = x - hn::Floor(x), one = splat<T>(1);
      slope[0] = cubic_far_slope(t + one) * rate;
      slope[1] = cubic_near_slope(t) * rate;
      slope[2] = cubic_near_slope(one - t) * hn::Neg(rate);
      slope[3] = cubic_far_slope(splat<T>(2) - t) * hn::Neg(rate);
    } else {
      if (padding_ == Padding::kReflection) {
        const Vec<T> within = folded(x);
        rate = hn::IfThenElse(hn::Xor(x<splat(low_), within + within> splat(period_)),
                              hn::Neg(rate), rate);
      }
      if (padding_ != Padding::kZeros) {
        const Vec<T> moved = padded(x);
        rate = hn::IfThenElseZero(hn::And(moved > zeros<T>(), moved < splat(last_)), rate);
      }
      slope[0] = hn::Neg(rate);
      slope[1] = rate;
    }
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

  static HWY_INLINE Vec<T> cubic_near_slope(Vec<T> d) {
    return hn::MulSub(splat(3 * (kA + 2)), d, splat(2 * (kA + 3))) * d;
  }
  static HWY_INLINE Vec<T> cubic_far_slope(Vec<T> d) {
    return hn::MulAdd(hn::MulSub(splat(3 * kA), d, splat(10 * kA)), d, splat(8 * kA));
  }

  // The distance from the first edge, within one period of the reflection.
  HWY_INLINE Vec<T> folded(Vec<T> x) const {
    const Vec<T> period = splat(period_), distance = hn::Abs(x - splat(low_));
    if (HWY_LIKELY(hn::AllTrue(Tag<T>(), distance < period))) return distance;
    return hn::NegMulAdd(hn::Trunc(distance / period), period, distance);
  }

  HWY_INLINE Vec<T> padded(Vec<T> x) const {
    if (padding_ == Padding::kZeros) return x;
    if (padding_ == Padding::kReflection) {
      const Vec<T> within = folded(x);
      x = hn::Min(within, splat(period_) - within) + splat(low_);
    }
    // NaN goes to 0, as in PyTorch. Max would not say so on every target.
    return hn::Min(hn::IfThenElseZero(x > zeros<T>(), x), splat(last_));
  }

  Padding padding_ = Padding::kZeros;
  T last_ = 0;
  T scale_ = 0;
  T low_ = 0;
  T period_ = 0;  // of the reflection
};

// The axes of an image or a volume, x first.
template <class T>
struct Axes {
  Axes(const GridSampleProblem& p, const View& image) {
    for (int axis = 0, dim = image.rank - 1; dim >= 2; ++axis, --dim) {
      along[axis] = {image.size[dim], p.padding, p.align_corners};
      stride[axis] = image.size[dim] > 1 ? image.stride[dim] : 0;
      last += (image.size[dim] - 1) * stride[axis];
    }
  }

  Locator<T> along[3];
  int64_t stride[3] = {};
  int64_t last = 0;  // the offset of the last pixel
};

// All taps of a vector of points, as rows of taps along x.
template <class T, int kTaps, int kAxes>
struct Footprint {
  static constexpr int kRows = kAxes == 2 ? kTaps : kTaps * kTaps;

  // `points` has kAxes coordinates for each lane.
  HWY_INLINE Footprint(const Axes<T>& axes, const T* points) {
    if constexpr (kAxes == 2) {
      position[0] = load(points), position[1] = load(points + kLanes<T>);
      deinterleave<T>(position);
    } else {
      hn::LoadInterleaved3(Tag<T>(), points, position[0], position[1], position[2]);
    }
    CLIFFLESS_UNROLL
    for (int a = 0; a < kAxes; ++a) {
      position[a] = axes.along[a].template position<kAxes>(position[a]);
      taps[a] = axes.along[a].template locate<kTaps>(position[a]);
    }
  }

  // Along one axis; 0 for a tap outside.
  HWY_INLINE Index<T> offset(const Axes<T>& axes, int axis, int i) const {
    return Locator<T>::index(taps[axis], i) * splat_index<T>(axes.stride[axis]);
  }
  HWY_INLINE Index<T> row_offset(const Axes<T>& axes, int row) const {
    const Index<T> y = offset(axes, 1, row % kTaps);
    return kAxes == 2 ? y : y + offset(axes, kAxes - 1, row / kTaps);
  }
  HWY_INLINE Vec<T> row_weight(int row) const {
    const Vec<T> y = taps[1].weight[row % kTaps];
    return kAxes == 2 ? y : y * taps[kAxes - 1].weight[row / kTaps];
  }
  HWY_INLINE Mask<T> row_inside(int row) const {
    const Mask<T> y = taps[1].inside[row % kTaps];
    return kAxes == 2 ? y : hn::And(y, taps[kAxes - 1].inside[row / kTaps]);
  }

  HWY_INLINE Mask<T> inside(int tap) const {
    return hn::And(row_inside(tap / kTaps), taps[0].inside[tap % kTaps]);
  }

  struct Slopes {
    Vec<T> along[kAxes][kTaps];
  };
  HWY_INLINE Slopes slopes(const Axes<T>& axes) const {
    Slopes result;
    CLIFFLESS_UNROLL
    for (int a = 0; a < kAxes; ++a) axes.along[a].slopes(position[a], result.along[a]);
    return result;
  }
  // How fast a tap's weight changes with coordinate `axis`.
  HWY_INLINE Vec<T> slope(const Slopes& slopes, int tap, int axis) const {
    Vec<T> product = splat<T>(1);
    CLIFFLESS_UNROLL
    for (int a = kAxes - 1; a >= 0; --a) {
      const int i = (a == 0 ? tap : a == 1 ? tap / kTaps : tap / kTaps / kTaps) % kTaps;
      product = product * (a == axis ? slopes.along[a][i] : taps[a].weight[i]);
    }
    return product;
  }

  Vec<T> position[kAxes];
  Taps<T, kTaps> taps[kAxes];
};

// Returns choose.operator()<taps, axes>() for the problem's mode and dimensions.
template <class Choose>
auto for_mode(const GridSampleProblem& p, const Choose& choose) {
  const bool volume = sampling::axes_of(p) == 3;
  if (p.interpolation == Interpolation::kBicubic) return choose.template operator()<4, 2>();
  if (p.interpolation == Interpolation::kNearest)
    return volume ? choose.template operator()<1, 3>() : choose.template operator()<1, 2>();
  return volume ? choose.template operator()<2, 3>() : choose.template operator()<2, 2>();
}

CLIFFLESS_END_TARGET

#endif
