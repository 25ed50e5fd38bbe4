// Samples one image at a block of points, in each of the ways that Fetch names.
#include "simd/per_target.h"
#if defined(CLIFFLESS_OPS_GRID_SAMPLE_SAMPLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_GRID_SAMPLE_SAMPLE_INL_H_
#undef CLIFFLESS_OPS_GRID_SAMPLE_SAMPLE_INL_H_
#else
#define CLIFFLESS_OPS_GRID_SAMPLE_SAMPLE_INL_H_
#endif

#include <algorithm>

#include "ops/grid_sample/locate-inl.h"

CLIFFLESS_BEGIN_TARGET

// Some channels of one image, and where their samples go.
template <class T>
struct Job {
  Axes<T> axes;
  int64_t channel_stride;
  const T* image;
  int64_t channels;
  T* out;
  int64_t out_pitch;
};

// How the taps of one vector of points are combined.
template <class T, int kTaps, int kRows>
struct Blend {
  template <class Footprint>
  HWY_INLINE void set(const Footprint& f) {
    CLIFFLESS_UNROLL
    for (int i = 0; i < kTaps; ++i)
      x_weight[i] = f.taps[0].weight[i], x_inside[i] = f.taps[0].inside[i];
    CLIFFLESS_UNROLL
    for (int i = 0; i < kRows; ++i) y_weight[i] = f.row_weight(i), y_inside[i] = f.row_inside(i);
  }

  // Taps outside are zeroed rather than given no weight, as they may hold inf or NaN.
  HWY_INLINE Vec<T> add(int i, int j, Vec<T> value, Vec<T> sum) const {
    value = hn::IfThenElseZero(hn::And(y_inside[i], x_inside[j]), value);
    return kTaps == 1 ? value : hn::MulAdd(value, y_weight[i] * x_weight[j], sum);
  }

  Vec<T> x_weight[kTaps], y_weight[kRows];
  Mask<T> x_inside[kTaps], y_inside[kRows];
};

template <class T>
HWY_INLINE bool any_above(Index<T> index, int64_t limit) {
  return !hn::AllFalse(IndexTag<T>(), index > splat_index<T>(limit));
}

// Each of the three fetchers has plan(), which returns false for points that it cannot serve, and
// fetch(), which writes all channels of one vector of points.

template <class T, int kTaps, int kAxes>
struct Gathers {
  static constexpr int kRows = Footprint<T, kTaps, kAxes>::kRows;

  HWY_INLINE bool plan(const Job<T>& job, const Footprint<T, kTaps, kAxes>& f) {
    blend.set(f);
    CLIFFLESS_UNROLL
    for (int i = 0; i < kRows; ++i) rows[i] = f.row_offset(job.axes, i);
    CLIFFLESS_UNROLL
    for (int i = 0; i < kTaps; ++i) cols[i] = f.offset(job.axes, 0, i);
    return true;
  }

  template <class Lanes = Whole<T>>
  HWY_INLINE void fetch(const Job<T>& job, T* out, const Lanes& lanes = {}) const {
    for (int64_t c = 0; c < job.channels; ++c) {
      const T* plane = job.image + c * job.channel_stride;
      Vec<T> sum = zeros<T>();
      CLIFFLESS_UNROLL
      for (int t = 0; t < kRows * kTaps; ++t) {
        sum =
            blend.add(t / kTaps, t % kTaps, gather(plane, rows[t / kTaps] + cols[t % kTaps]), sum);
      }
      lanes.store(sum, out + c * job.out_pitch);
    }
  }

  Blend<T, kTaps, kRows> blend;
  Index<T> rows[kRows], cols[kTaps];
};

// One load takes a row of taps: of one channel if kStep, the stride of a pixel, is 1, and of all
// channels if it is 3 or 4. A run may reach into the next row, but never out of the image.
template <class T, int kTaps, int kAxes, int kStep>
struct RowRuns {
  static constexpr int kRows = Footprint<T, kTaps, kAxes>::kRows;
  static constexpr int kRun = kStep == 1 ? kTaps : 4 * kTaps;

  HWY_INLINE bool plan(const Job<T>& job, const Footprint<T, kTaps, kAxes>& f) {
    blend.set(f);
    const Taps<T, kTaps>& x = f.taps[0];
    const Mask<T> wanted = hn::Or(x.inside[0], x.inside[kTaps - 1]);
    const Mask<T> straight = x.position[kTaps - 1] - x.position[0] == splat<T>(kTaps - 1);
    if (kTaps > 2 && !hn::AllFalse(Tag<T>(), hn::AndNot(straight, wanted))) return false;
    const Index<T> start =
        to_index<T>(hn::IfThenElseZero(wanted, x.position[0])) * splat_index<T>(kStep);
    Index<T> lowest = splat_index<T>(0);
    Index<T> highest = lowest;
    CLIFFLESS_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Index<T> offset = f.row_offset(job.axes, i) + start;
      lowest = hn::Min(lowest, offset);
      highest = hn::Max(highest, offset);
      hn::Store(offset, IndexTag<T>(), offsets[i]);
    }
    const int64_t end = job.axes.last + (kStep == 1 ? 1 : job.channels);
    return !any_above<T>(hn::Neg(lowest), 0) && !any_above<T>(highest, end - kRun);
  }

  HWY_INLINE void fetch(const Job<T>& job, T* out) const {
    for (int64_t c = 0; c < job.channels; c += kStep) {
      Vec<T> sums[kStep];
      CLIFFLESS_UNROLL
      for (int i = 0; i < kRows; ++i) {
        Vec<T> values[kRun];
        gather_runs(job.image + c * job.channel_stride, offsets[i], values);
        CLIFFLESS_UNROLL
        for (int e = 0; e < kTaps * kStep; ++e) {
          Vec<T>& sum = sums[e % kStep];
          sum = blend.add(i, e / kStep, values[e], i == 0 && e < kStep ? zeros<T>() : sum);
        }
      }
      CLIFFLESS_UNROLL
      for (int k = 0; k < kStep; ++k) {
        if (k < job.channels) store(sums[k], out + (c + k) * job.out_pitch);
      }
    }
  }

  Blend<T, kTaps, kRows> blend;
  HWY_ALIGN int32_t offsets[kRows][kLanes<T>];
};

// One load takes four adjacent channels of a tap.
template <class T, int kTaps, int kAxes>
struct ChannelRuns {
  static constexpr int kRows = Footprint<T, kTaps, kAxes>::kRows;

  HWY_INLINE bool plan(const Job<T>& job, const Footprint<T, kTaps, kAxes>& f) {
    blend.set(f);
    Index<T> highest = splat_index<T>(0);
    CLIFFLESS_UNROLL
    for (int t = 0; t < kRows * kTaps; ++t) {
      const Index<T> offset = f.row_offset(job.axes, t / kTaps) + f.offset(job.axes, 0, t % kTaps);
      highest = hn::Max(highest, offset);
      hn::Store(offset, IndexTag<T>(), offsets[t]);
    }
    return !any_above<T>(highest, job.axes.last + std::min<int64_t>(job.channels - 4, 0));
  }

  HWY_INLINE void fetch(const Job<T>& job, T* out) const {
    for (int64_t next = 0; next < job.channels; next += 4) {
      // The last four channels may overlap the four before.
      const int64_t c = std::max<int64_t>(std::min(next, job.channels - 4), 0);
      Vec<T> sums[4] = {zeros<T>(), zeros<T>(), zeros<T>(), zeros<T>()};
      CLIFFLESS_UNROLL
      for (int t = 0; t < kRows * kTaps; ++t) {
        Vec<T> values[4];
        gather_runs(job.image + c, offsets[t], values);
        CLIFFLESS_UNROLL
        for (int k = 0; k < 4; ++k) sums[k] = blend.add(t / kTaps, t % kTaps, values[k], sums[k]);
      }
      CLIFFLESS_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (k < job.channels) store(sums[k], out + (c + k) * job.out_pitch);
      }
    }
  }

  Blend<T, kTaps, kRows> blend;
  HWY_ALIGN int32_t offsets[kRows * kTaps][kLanes<T>];
};

// Any number of points up to a vector's, from any strides.
template <class T, int kTaps, int kAxes>
HWY_NOINLINE void sample_few(const Job<T>& job, const T* points, int64_t count, T* out) {
  Gathers<T, kTaps, kAxes> gathers;
  gathers.plan(job, {job.axes, points});
  gathers.fetch(job, out, Partial<T>(count));
}

// `points` holds whole vectors of them. Coordinate to result is a chain of some 150 cycles, too
// long for the processor to overlap with the next, so a batch of vectors is planned first and
// fetched after. Meanwhile the points that follow `points` in memory are prefetched.
template <class T, int kTaps, int kAxes, class Fetcher>
void sample(const Job<T>& shared, const T* points, int64_t count) {
  constexpr int64_t kN = kLanes<T>;
  constexpr int64_t kBatch = 16;
  const Job<T> job = shared;  // which the stores cannot alias
  Fetcher fetchers[kBatch];
  bool planned[kBatch];
  T* out = job.out;
  while (count >= kN) {
    const int64_t vectors = std::min(kBatch, count / kN);
    for (int64_t v = 0; v < vectors; ++v) {
      planned[v] = fetchers[v].plan(job, {job.axes, points + kAxes * v * kN});
    }
    for (int64_t v = 0; v < vectors; ++v, points += kAxes * kN, out += kN, count -= kN) {
      CLIFFLESS_UNROLL
      for (int a = 0; a < kAxes; ++a) hwy::Prefetch(points + (2 * kAxes * kBatch + a) * kN);
      if (HWY_LIKELY(planned[v])) {
        fetchers[v].fetch(job, out);
      } else {
        sample_few<T, kTaps, kAxes>(shared, points, kN, out);
      }
    }
  }
  if (count > 0) sample_few<T, kTaps, kAxes>(shared, points, count, out);
}

CLIFFLESS_END_TARGET

#endif
