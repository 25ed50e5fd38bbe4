// Samples one image at a block of points, in each of the ways that Fetch names.
#if defined(CLIFFLESS_OPS_GRID_SAMPLE_SAMPLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_GRID_SAMPLE_SAMPLE_INL_H_
#undef CLIFFLESS_OPS_GRID_SAMPLE_SAMPLE_INL_H_
#else
#define CLIFFLESS_OPS_GRID_SAMPLE_SAMPLE_INL_H_
#endif

#include <algorithm>

#include "ops/grid_sample/locate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {

// Some channels of one image, and where their samples go.
template <class T>
struct Job {
  Locator<T> along_x, along_y;
  int64_t col_stride, row_stride, channel_stride;
  const T* image;
  int64_t channels;
  int64_t last;  // the offset of the last pixel
  T* out;
  int64_t out_pitch;
};

// How the taps of one vector of points are combined.
template <class T, int kTaps>
struct Blend {
  HWY_INLINE void set(const Taps<T, kTaps>& x, const Taps<T, kTaps>& y) {
    CLIFFLESS_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      x_weight[i] = x.weight[i], x_inside[i] = x.inside[i];
      y_weight[i] = y.weight[i], y_inside[i] = y.inside[i];
    }
  }

  // Taps outside are zeroed rather than given no weight, as they may hold inf or NaN.
  HWY_INLINE Vec<T> add(int i, int j, Vec<T> value, Vec<T> sum) const {
    value = hn::IfThenElseZero(hn::And(y_inside[i], x_inside[j]), value);
    return kTaps == 1 ? value : hn::MulAdd(value, y_weight[i] * x_weight[j], sum);
  }

  Vec<T> x_weight[kTaps], y_weight[kTaps];
  Mask<T> x_inside[kTaps], y_inside[kTaps];
};

template <class T, int kTaps>
HWY_INLINE Index<T> tap_offset(const Taps<T, kTaps>& taps, int i, int64_t stride) {
  return Locator<T>::index(taps, i) * splat_index<T>(stride);
}

template <class T>
HWY_INLINE bool any_above(Index<T> index, int64_t limit) {
  return !hn::AllFalse(IndexTag<T>(), index > splat_index<T>(limit));
}

// Each of the three fetchers has plan(), which returns false for points that it cannot serve, and
// fetch(), which writes all channels of one vector of points.

template <class Element, int kTapCount>
struct Gathers {
  using T = Element;
  static constexpr int kTaps = kTapCount;

  HWY_INLINE bool plan(const Job<T>& job, const Taps<T, kTaps>& x, const Taps<T, kTaps>& y) {
    blend.set(x, y);
    CLIFFLESS_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      rows[i] = tap_offset(y, i, job.row_stride);
      cols[i] = tap_offset(x, i, job.col_stride);
    }
    return true;
  }

  template <class Lanes = Whole<T>>
  HWY_INLINE void fetch(const Job<T>& job, T* out, const Lanes& lanes = {}) const {
    for (int64_t c = 0; c < job.channels; ++c) {
      const T* plane = job.image + c * job.channel_stride;
      Vec<T> sum = zeros<T>();
      CLIFFLESS_UNROLL
      for (int t = 0; t < kTaps * kTaps; ++t) {
        sum =
            blend.add(t / kTaps, t % kTaps, gather(plane, rows[t / kTaps] + cols[t % kTaps]), sum);
      }
      lanes.store(sum, out + c * job.out_pitch);
    }
  }

  Blend<T, kTaps> blend;
  Index<T> rows[kTaps], cols[kTaps];
};

// One load takes a row of taps: of one channel if kStep, the stride of a pixel, is 1, and of all
// channels if it is 3 or 4. A run may reach into the next row, but never out of the image.
template <class Element, int kTapCount, int kStep>
struct RowRuns {
  using T = Element;
  static constexpr int kTaps = kTapCount;
  static constexpr int kRun = kStep == 1 ? kTaps : 4 * kTaps;

  HWY_INLINE bool plan(const Job<T>& job, const Taps<T, kTaps>& x, const Taps<T, kTaps>& y) {
    blend.set(x, y);
    const Mask<T> wanted = hn::Or(x.inside[0], x.inside[kTaps - 1]);
    const Mask<T> straight = x.position[kTaps - 1] - x.position[0] == splat<T>(kTaps - 1);
    if (kTaps > 2 && !hn::AllFalse(Tag<T>(), hn::AndNot(straight, wanted))) return false;
    const Index<T> start =
        to_index<T>(hn::IfThenElseZero(wanted, x.position[0])) * splat_index<T>(kStep);
    Index<T> lowest = splat_index<T>(0);
    Index<T> highest = lowest;
    CLIFFLESS_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      const Index<T> offset = tap_offset(y, i, job.row_stride) + start;
      lowest = hn::Min(lowest, offset);
      highest = hn::Max(highest, offset);
      hn::Store(offset, IndexTag<T>(), offsets[i]);
    }
    const int64_t end = job.last + (kStep == 1 ? 1 : job.channels);
    return !any_above<T>(hn::Neg(lowest), 0) && !any_above<T>(highest, end - kRun);
  }

  HWY_INLINE void fetch(const Job<T>& job, T* out) const {
    for (int64_t c = 0; c < job.channels; c += kStep) {
      Vec<T> sums[kStep];
      CLIFFLESS_UNROLL
      for (int i = 0; i < kTaps; ++i) {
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

  Blend<T, kTaps> blend;
  HWY_ALIGN int32_t offsets[kTaps][kLanes<T>];
};

// One load takes four adjacent channels of a tap.
template <class Element, int kTapCount>
struct ChannelRuns {
  using T = Element;
  static constexpr int kTaps = kTapCount;

  HWY_INLINE bool plan(const Job<T>& job, const Taps<T, kTaps>& x, const Taps<T, kTaps>& y) {
    blend.set(x, y);
    Index<T> highest = splat_index<T>(0);
    CLIFFLESS_UNROLL
    for (int t = 0; t < kTaps * kTaps; ++t) {
      const Index<T> offset =
          tap_offset(y, t / kTaps, job.row_stride) + tap_offset(x, t % kTaps, job.col_stride);
      highest = hn::Max(highest, offset);
      hn::Store(offset, IndexTag<T>(), offsets[t]);
    }
    return !any_above<T>(highest, job.last + std::min<int64_t>(job.channels - 4, 0));
  }

  HWY_INLINE void fetch(const Job<T>& job, T* out) const {
    for (int64_t next = 0; next < job.channels; next += 4) {
      // The last four channels may overlap the four before.
      const int64_t c = std::max<int64_t>(std::min(next, job.channels - 4), 0);
      Vec<T> sums[4] = {zeros<T>(), zeros<T>(), zeros<T>(), zeros<T>()};
      CLIFFLESS_UNROLL
      for (int t = 0; t < kTaps * kTaps; ++t) {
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

  Blend<T, kTaps> blend;
  HWY_ALIGN int32_t offsets[kTaps * kTaps][kLanes<T>];
};

template <class Fetcher, class T>
HWY_INLINE bool plan_points(Fetcher& fetcher, const Job<T>& job, Vec<T> low, Vec<T> high) {
  Vec<T> point[2] = {low, high};
  deinterleave<T>(point);
  return fetcher.plan(job, job.along_x.template locate<Fetcher::kTaps>(point[0]),
                      job.along_y.template locate<Fetcher::kTaps>(point[1]));
}

// Any number of points up to a vector's, from any strides.
template <class T, int kTaps>
HWY_NOINLINE void sample_few(const Job<T>& job, const T* points, int64_t count, T* out) {
  Gathers<T, kTaps> gathers;
  plan_points(gathers, job, Partial<T>(2 * count).load(points),
              Partial<T>(2 * count - kLanes<T>).load(points + kLanes<T>));
  gathers.fetch(job, out, Partial<T>(count));
}

// `points` holds x and y for each. Coordinate to result is a chain of some 150 cycles, too long for
// the processor to overlap with the next, so a batch of vectors is planned first and fetched after.
// Meanwhile the points that follow `points` in memory are prefetched.
template <class Fetcher, class T = typename Fetcher::T>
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
      planned[v] =
          plan_points(fetchers[v], job, load(points + 2 * v * kN), load(points + (2 * v + 1) * kN));
    }
    for (int64_t v = 0; v < vectors; ++v, points += 2 * kN, out += kN, count -= kN) {
      hwy::Prefetch(points + 4 * kBatch * kN);
      hwy::Prefetch(points + 4 * kBatch * kN + kN);
      if (HWY_LIKELY(planned[v])) {
        fetchers[v].fetch(job, out);
      } else {
        sample_few<T, Fetcher::kTaps>(shared, points, kN, out);
      }
    }
  }
  if (count > 0) sample_few<T, Fetcher::kTaps>(shared, points, count, out);
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
