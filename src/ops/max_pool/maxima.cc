#include "ops/max_pool/maxima.h"

#include <algorithm>
#include <limits>
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using max_pooling::Line;

template <class T, bool kAlongRow>
struct Maxima {
  using I = hwy::MakeSigned<T>;
  static constexpr int64_t kN = kLanes<T>;

  static HWY_INLINE Vec<I> per_lane(int64_t all, const int32_t* each, int64_t at) {
    const Vec<I> common = splat(static_cast<I>(all));
    if constexpr (!kAlongRow) {
      return common;
    } else if constexpr (sizeof(T) == 4) {
      return common + load(each + at);
    } else {
      return common + hn::PromoteTo(Tag<I>(), hn::LoadU(hn::Rebind<int32_t, Tag<I>>(), each + at));
    }
  }

  template <class Lanes>
  static HWY_INLINE void store_indices(Vec<I> index, int64_t* to, Lanes lanes) {
    const auto put = [&](Vec<int64_t> part, int first) CLIFFLESS_BODY {
      if (lanes.count() == kN) return store(part, to + first);
      Partial<int64_t>(lanes.count() - first).store(part, to + first);
    };
    if constexpr (sizeof(T) == 8) {
      put(index, 0);
    } else {
      const hn::Half<Tag<I>> half;
      put(hn::PromoteTo(Tag<int64_t>(), hn::LowerHalf(half, index)), 0);
      put(hn::PromoteTo(Tag<int64_t>(), hn::UpperHalf(half, index)), kN / 2);
    }
  }

  // Several vectors at once hide the latency from one comparison to the next.
  template <int kVectors, class Lanes = Whole<T>>
  static HWY_INLINE void vectors(const Line& line, const int64_t (&at)[kVectors],
                                 Lanes lanes = {}) {
    Vec<T> best[kVectors], step[kVectors];  // the steps are integers
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      best[v] = splat(-std::numeric_limits<T>::infinity());
      step[v] = hn::BitCast(Tag<T>(), per_lane(line.fallback, line.lane_fallbacks, at[v]));
    }
    for (const auto& tap : line.taps) {
      const Vec<T> here = hn::BitCast(Tag<T>(), splat(static_cast<I>(tap.step)));
      CLIFFLESS_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T> value = lanes.load(static_cast<const T*>(line.from) + tap.offset + at[v]);
        const Mask<T> wins = hn::Or(value > best[v], hn::IsNaN(value));
        best[v] = hn::IfThenElse(wins, value, best[v]);
        step[v] = hn::IfThenElse(wins, here, step[v]);
      }
    }
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      lanes.store(best[v], static_cast<T*>(line.values) + at[v]);
      store_indices(hn::BitCast(Tag<I>(), step[v]) + per_lane(line.start, line.lane_starts, at[v]),
                    line.indices + at[v], lanes);
    }
  }

  static void run(const Line& shared) {
    const Line line = shared;  // which the stores cannot alias
    if (line.length < kN) return vectors<1>(line, {0}, Partial<T>(line.length));
    // The last vector overlaps the one before.
    const int64_t last = line.length - kN;
    int64_t i = 0;
    for (; i + 2 * kN < line.length; i += 3 * kN)
      vectors<3>(line, {i, i + kN, std::min(i + 2 * kN, last)});
    if (i < last) {
      vectors<2>(line, {i, last});
    } else if (i < line.length) {
      vectors<1>(line, {last});
    }
  }
};

}  // namespace

max_pooling::LineKernel maxima_kernel(DType dtype, bool along_row) {
  if (dtype == DType::kFloat64)
    return along_row ? &Maxima<double, true>::run : &Maxima<double, false>::run;
  return along_row ? &Maxima<float, true>::run : &Maxima<float, false>::run;
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

max_pooling::LineKernel max_pooling::line_kernel(DType dtype, bool along_row) {
  return CLIFFLESS_DISPATCH(maxima_kernel, dtype, along_row);
}

}  // namespace cliffless
#endif
