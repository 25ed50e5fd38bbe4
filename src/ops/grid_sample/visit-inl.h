// Sampling and its gradients with lanes across channels. Points are located a vector at a time,
// into tables that the loops over channels then read.
#include "simd/per_target.h"
#if defined(CLIFFLESS_OPS_GRID_SAMPLE_VISIT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_GRID_SAMPLE_VISIT_INL_H_
#undef CLIFFLESS_OPS_GRID_SAMPLE_VISIT_INL_H_
#else
#define CLIFFLESS_OPS_GRID_SAMPLE_VISIT_INL_H_
#endif

#include "engines/move/packs-inl.h"
#include "ops/grid_sample/locate-inl.h"

CLIFFLESS_BEGIN_TARGET

// Some points, a packed image, and a packed value for each point.
template <class T>
struct Visit {
  // Both views are in packs. `values` has the channels and the points to visit.
  static Visit of(const GridSampleProblem& p, const View& image, T* outside, const T* points,
                  const View& values, T* slopes = nullptr) {
    const int64_t channels = values.size[1], count = values.size[2], pitch = values.stride[2];
    return {{p, image}, image.as<T>(),  channels, outside, points,
            count,      values.as<T>(), pitch,    slopes};
  }

  Axes<T> axes;
  T* image;
  int64_t channels;  // rounded up to whole packs by the kernels
  T* outside;        // a pixel that stands for those outside: zeros to read, or a sink to add to
  const T* points;
  int64_t count;
  T* values;
  int64_t pitch;  // of the values
  T* slopes;      // for the grid's gradient: one for each coordinate
};

template <class T, int kTaps, int kAxes>
struct Located {
  static constexpr int kCount = Footprint<T, kTaps, kAxes>::kRows * kTaps;
  static constexpr int64_t kPoints = 32;

  // With kSlopes, table a holds the weights' slopes along axis a. Otherwise table 0 holds the
  // weights.
  template <bool kSlopes>
  HWY_NOINLINE void fill(const Axes<T>& axes, const T* points, int64_t count) {
    for (int64_t i = 0; i < count; i += kLanes<T>) {
      const Footprint<T, kTaps, kAxes> f(axes, points + kAxes * i);
      CLIFFLESS_UNROLL
      for (int t = 0; t < kCount; ++t) {
        const Index<T> absent = to_index<T>(hn::IfThenZeroElse(f.inside(t), splat<T>(-1)));
        hn::Store(hn::Or(f.row_offset(axes, t / kTaps) + f.offset(axes, 0, t % kTaps), absent),
                  IndexTag<T>(), offsets[t] + i);
        if constexpr (!kSlopes)
          store(f.row_weight(t / kTaps) * f.taps[0].weight[t % kTaps], tables[0][t] + i);
      }
      if constexpr (kSlopes) {
        const auto slopes = f.slopes(axes);
        CLIFFLESS_UNROLL
        for (int e = 0; e < kAxes * kCount; ++e)
          store(f.slope(slopes, e % kCount, e / kCount), tables[e / kCount][e % kCount] + i);
      }
    }
  }

  // Calls body(point, slot, pixels) for each point; `slot` is its place in the tables.
  // With kApart, neighbours do not follow each other, as each would wait for the other's stores.
  template <bool kSlopes, bool kApart = false, class Body>
  HWY_INLINE void for_each(const Visit<T>& v, const Body& body) {
    for (int64_t first = 0; first < v.count; first += kPoints) {
      const int64_t count = std::min(kPoints, v.count - first);
      fill<kSlopes>(v.axes, v.points + kAxes * first, count);
      for (int64_t turn = 0; turn < (kApart ? kPoints : count); ++turn) {
        const int64_t i = kApart ? turn * 13 & (kPoints - 1) : turn;
        if (i >= count) continue;
        body(first + i, i, [&](int t) CLIFFLESS_BODY {
          const int64_t offset = offsets[t][i];
          return offset < 0 ? v.outside : v.image + offset;
        });
      }
    }
  }

  HWY_ALIGN int32_t offsets[kCount][kPoints];  // -1 outside
  HWY_ALIGN T tables[kAxes][kCount][kPoints];
};

template <class P, int kTaps, int kAxes, class T = typename P::T>
void read_points(const Visit<T>& shared) {
  const Visit<T> v = shared;  // which the stores cannot alias
  Located<T, kTaps, kAxes> at;
  at.template for_each<false>(
      v, [&](int64_t point, int64_t slot, const auto& pixel) CLIFFLESS_BODY {
        int64_t c = 0;
        do {
          P sum = P::load(pixel(0) + c).times(P::spread(at.tables[0][0][slot]));
          CLIFFLESS_UNROLL
          for (int t = 1; t < at.kCount; ++t)
            sum = sum.plus(P::load(pixel(t) + c), P::spread(at.tables[0][t][slot]));
          sum.store(v.values + point * v.pitch + c);
        } while (P::kWidth == kWidestPack && (c += P::kWidth) < v.channels);
      });
}

// The image has one pack of channels.
template <class P, int kTaps, int kAxes, class T = typename P::T>
void add_to_image(const Visit<T>& shared) {
  const Visit<T> v = shared;
  Located<T, kTaps, kAxes> at;
  at.template for_each<false, true>(
      v, [&](int64_t point, int64_t slot, const auto& pixel) CLIFFLESS_BODY {
        const P gradient = P::load(v.values + point * v.pitch);
        CLIFFLESS_UNROLL
        for (int t = 0; t < at.kCount; ++t) {
          T* const sum = pixel(t);
          P::load(sum).plus(gradient, P::spread(at.tables[0][t][slot])).store(sum);
        }
      });
}

template <class P, int kTaps, int kAxes, class T = typename P::T>
void find_slopes(const Visit<T>& shared) {
  const Visit<T> v = shared;
  Located<T, kTaps, kAxes> at;
  at.template for_each<true>(v, [&](int64_t point, int64_t slot, const auto& pixel) CLIFFLESS_BODY {
    typename P::V sums[kAxes];
    CLIFFLESS_UNROLL
    for (int a = 0; a < kAxes; ++a) sums[a] = P::spread(0);
    int64_t c = 0;
    do {
      const P gradient = P::load(v.values + point * v.pitch + c);
      CLIFFLESS_UNROLL
      for (int t = 0; t < at.kCount; ++t) {
        const auto dot = gradient.dot(P::load(pixel(t) + c));
        CLIFFLESS_UNROLL
        for (int a = 0; a < kAxes; ++a)
          sums[a] = hn::MulAdd(dot, P::spread(at.tables[a][t][slot]), sums[a]);
      }
    } while (P::kWidth == kWidestPack && (c += P::kWidth) < v.channels);
    CLIFFLESS_UNROLL
    for (int a = 0; a < kAxes; ++a) v.slopes[point * kAxes + a] = P::total(sums[a]);
  });
}

CLIFFLESS_END_TARGET

#endif
