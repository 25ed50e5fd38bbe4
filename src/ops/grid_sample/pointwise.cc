// Sampling with one output point per lane. The two algorithms differ in how taps are fetched:
// "gather" loads each on its own, from any strides; "runs" loads neighbours in memory together,
// which are the taps of a row or the channels of a pixel.
#include <optional>

#include "core/layout.h"
#include "core/parallel.h"
#include "core/workspace.h"
#include "ops/grid_sample/algorithms.h"
#include "simd/copy.h"
#include "simd/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/grid_sample/pointwise.cc"
#include <hwy/foreach_target.h>

#include "ops/affine_grid/generator-inl.h"
#include "ops/grid_sample/fetch.h"
#include "ops/grid_sample/locate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {
namespace {

using sampling::Fetch;

constexpr int64_t kBlockPoints = 1024;
constexpr int64_t kBlockChannels = 16;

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

// The taps of one vector of points.
template <class T, int kTaps>
struct Footprint {
  HWY_INLINE Footprint(const Job<T>& job, const Vec<T> (&point)[2])
      : x(job.along_x.template locate<kTaps>(point[0])),
        y(job.along_y.template locate<kTaps>(point[1])) {}

  HWY_INLINE Index<T> row(const Job<T>& job, int i) const {
    return Locator<T>::index(y, i) * splat_index<T>(job.row_stride);
  }
  HWY_INLINE Index<T> col(const Job<T>& job, int j) const {
    return Locator<T>::index(x, j) * splat_index<T>(job.col_stride);
  }

  // Taps outside are zeroed rather than given no weight, as they may hold inf or NaN.
  HWY_INLINE Vec<T> add(int i, int j, Vec<T> value, Vec<T> sum) const {
    value = hn::IfThenElseZero(hn::And(y.inside[i], x.inside[j]), value);
    return kTaps == 1 ? value : hn::MulAdd(value, y.weight[i] * x.weight[j], sum);
  }

  Taps<T, kTaps> x, y;
};

template <class T, int kTaps, class Lanes>
HWY_INLINE void by_gathers(const Job<T>& job, const Footprint<T, kTaps>& f, const Lanes& lanes, T* out) {
  Index<T> rows[kTaps], cols[kTaps];
  CLIFFLESS_UNROLL
  for (int i = 0; i < kTaps; ++i) rows[i] = f.row(job, i), cols[i] = f.col(job, i);
  for (int64_t c = 0; c < job.channels; ++c) {
    const T* plane = job.image + c * job.channel_stride;
    Vec<T> sum = zeros<T>();
    CLIFFLESS_UNROLL
    for (int t = 0; t < kTaps * kTaps; ++t) {
      sum = f.add(t / kTaps, t % kTaps, gather(plane, rows[t / kTaps] + cols[t % kTaps]), sum);
    }
    lanes.store(sum, out + c * job.out_pitch);
  }
}

template <class T>
HWY_INLINE bool any_above(Index<T> index, int64_t limit) {
  return !hn::AllFalse(IndexTag<T>(), index > splat_index<T>(limit));
}

// A run may reach into the next row, but never out of the image. Where one would, or where padding
// has bent it, these two return false.
template <class T, int kTaps>
HWY_INLINE bool by_row_runs(const Job<T>& job, const Footprint<T, kTaps>& f, T* out) {
  const Mask<T> wanted = hn::Or(f.x.inside[0], f.x.inside[kTaps - 1]);
  const Vec<T> length = f.x.position[kTaps - 1] - f.x.position[0];
  if (kTaps > 2 && !hn::AllFalse(Tag<T>(), hn::AndNot(length == splat<T>(kTaps - 1), wanted))) {
    return false;
  }
  const Index<T> start = to_index<T>(hn::IfThenElseZero(wanted, f.x.position[0]));
  HWY_ALIGN int32_t offsets[kTaps][kLanes<T>];
  Index<T> lowest = splat_index<T>(0), highest = lowest;
  CLIFFLESS_UNROLL
  for (int i = 0; i < kTaps; ++i) {
    const Index<T> offset = f.row(job, i) + start;
    lowest = hn::Min(lowest, offset);
    highest = hn::Max(highest, offset);
    hn::Store(offset, IndexTag<T>(), offsets[i]);
  }
  if (any_above<T>(hn::Neg(lowest), 0) || any_above<T>(highest, job.last - (kTaps - 1))) return false;

  for (int64_t c = 0; c < job.channels; ++c) {
    keep_in_memory(offsets);
    Vec<T> sum = zeros<T>();
    CLIFFLESS_UNROLL
    for (int i = 0; i < kTaps; ++i) {
      Vec<T> values[kTaps];
      gather_runs(job.image + c * job.channel_stride, offsets[i], values);
      CLIFFLESS_UNROLL
      for (int j = 0; j < kTaps; ++j) sum = f.add(i, j, values[j], sum);
    }
    store(sum, out + c * job.out_pitch);
  }
  return true;
}

template <class T, int kTaps>
HWY_INLINE bool by_channel_runs(const Job<T>& job, const Footprint<T, kTaps>& f, T* out) {
  HWY_ALIGN int32_t offsets[kTaps * kTaps][kLanes<T>];
  Index<T> highest = splat_index<T>(0);
  CLIFFLESS_UNROLL
  for (int t = 0; t < kTaps * kTaps; ++t) {
    const Index<T> offset = f.row(job, t / kTaps) + f.col(job, t % kTaps);
    highest = hn::Max(highest, offset);
    hn::Store(offset, IndexTag<T>(), offsets[t]);
  }
  if (any_above<T>(highest, job.last + std::min<int64_t>(job.channels - 4, 0))) return false;

  for (int64_t next = 0; next < job.channels; next += 4) {
    keep_in_memory(offsets);
    // The last four channels may overlap the four before.
    const int64_t c = std::max<int64_t>(std::min(next, job.channels - 4), 0);
    Vec<T> sums[4] = {zeros<T>(), zeros<T>(), zeros<T>(), zeros<T>()};
    CLIFFLESS_UNROLL
    for (int t = 0; t < kTaps * kTaps; ++t) {
      Vec<T> values[4];
      gather_runs(job.image + c, offsets[t], values);
      CLIFFLESS_UNROLL
      for (int k = 0; k < 4; ++k) sums[k] = f.add(t / kTaps, t % kTaps, values[k], sums[k]);
    }
    CLIFFLESS_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (k < job.channels) store(sums[k], out + (c + k) * job.out_pitch);
    }
  }
  return true;
}

// Any number of points up to a vector's, from any strides.
template <class T, int kTaps>
HWY_NOINLINE void sample_few(const Job<T>& job, const T* points, int64_t count, T* out) {
  Vec<T> point[2] = {Partial<T>(2 * count).load(points),
                     Partial<T>(2 * count - kLanes<T>).load(points + kLanes<T>)};
  deinterleave<T>(point);
  by_gathers(job, Footprint<T, kTaps>(job, point), Partial<T>(count), out);
}

// `points` holds x and y for each.
template <class T, int kTaps, Fetch kFetch>
void sample(const Job<T>& shared, const T* points, int64_t count) {
  const Job<T> job = shared;  // which the stores cannot alias
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    Vec<T> point[2] = {load(points + 2 * i), load(points + 2 * i + kLanes<T>)};
    deinterleave<T>(point);
    const Footprint<T, kTaps> footprint(job, point);
    bool done = true;
    if constexpr (kFetch == Fetch::kRowRuns && kTaps > 1 && kTaps <= kLanes<T>) {
      done = by_row_runs(job, footprint, job.out + i);
    } else if constexpr (kFetch == Fetch::kChannelRuns && kLanes<T> >= 4) {
      done = by_channel_runs(job, footprint, job.out + i);
    } else {
      by_gathers(job, footprint, Whole<T>(), job.out + i);
    }
    if (HWY_UNLIKELY(!done)) sample_few<T, kTaps>(shared, points + 2 * i, kLanes<T>, job.out + i);
  }
  if (i < count) sample_few<T, kTaps>(shared, points + 2 * i, count - i, job.out + i);
}

template <class T, int kTaps>
auto sampler_for(Fetch fetch) {
  return fetch == Fetch::kRowRuns       ? &sample<T, kTaps, Fetch::kRowRuns>
         : fetch == Fetch::kChannelRuns ? &sample<T, kTaps, Fetch::kChannelRuns>
                                        : &sample<T, kTaps, Fetch::kGather>;
}

// Supplies the coordinates of a block of points as adjacent pairs.
template <class T>
class Points {
 public:
  explicit Points(const GridSampleProblem& p) : grid_(p.grid) {
    if (p.theta.present()) {
      generator_.emplace(p.theta, std::array{p.output.size[3], p.output.size[2]}, p.align_corners);
    } else {
      in_place_ = is_contiguous(grid_.sliced(0, 0, 1));
    }
  }

  const T* get(int64_t image, Range points, T* stage) const {
    if (in_place_) return grid_.as<T>() + image * grid_.stride[0] + 2 * points.first;
    if (generator_) {
      generator_->generate(image, points, stage);
      return stage;
    }
    const int64_t width = grid_.size[2];
    for (int64_t at = points.first; at < points.end();) {
      // Whole rows at once, and the partial ones around them.
      const int64_t cols = std::min(width - at % width, points.end() - at);
      const int64_t rows = cols == width ? (points.end() - at) / width : 1;
      const View part = grid_.sliced(0, image, 1).sliced(1, at / width, rows).sliced(2, at % width, cols);
      copy(contiguous_like(part, stage + 2 * (at - points.first), kDTypeOf<T>), part);
      at += rows * cols;
    }
    return stage;
  }

 private:
  View grid_;
  bool in_place_ = false;
  std::optional<GridGenerator<T, 2>> generator_;
};

template <class T>
void run(const GridSampleProblem& p, Fetch fetch) {
  const int taps = sampling::taps_of(p.interpolation);
  const auto sampler = taps == 1   ? sampler_for<T, 1>(fetch)
                       : taps == 2 ? sampler_for<T, 2>(fetch)
                                   : sampler_for<T, 4>(fetch);
  const View& in = p.input;
  const Points<T> source(p);
  const int workers = workers_for(sampling::core_seconds(p, fetch));
  const int64_t plane = p.output.size[2] * p.output.size[3];
  const Split channels = Split::even(in.size[1], kBlockChannels, 4);
  const Split points =
      Split::even(plane, std::min(kBlockPoints, plane * in.size[0] * channels.pieces() / workers), 16);
  const bool streaming = outgrows_cache(p.output) && plane >= 256;
  const auto stride = [&](int dim) { return in.size[dim] > 1 ? in.stride[dim] : 0; };

  parallel(in.size[0] * channels.pieces() * points.pieces(), workers, [&](Tasks& tasks) HWY_ATTR {
    HWY_ALIGN T coordinates[2 * kBlockPoints];
    const Workspace<T> stage(streaming ? channels.step * points.step : 0);
    for (int64_t task = 0; tasks.next(task);) {
      const Range block = points.take(task);
      const Range chunk = channels.take(task);
      T* const out = p.output.as<T>() + (task * in.size[1] + chunk.first) * plane + block.first;
      const Job<T> job{{in.size[3], p.padding, p.align_corners},
                       {in.size[2], p.padding, p.align_corners},
                       stride(3), stride(2), in.stride[1],
                       in.as<T>() + task * in.stride[0] + chunk.first * in.stride[1],
                       chunk.count,
                       (in.size[2] - 1) * stride(2) + (in.size[3] - 1) * stride(3),
                       streaming ? stage.data() : out,
                       streaming ? points.step : plane};
      sampler(job, source.get(task, block, coordinates), block.count);
      if (!streaming) continue;
      copy({out, kDTypeOf<T>, 2, {chunk.count, block.count}, {plane, 1}},
           {stage.data(), kDTypeOf<T>, 2, {chunk.count, block.count}, {points.step, 1}},
           Stores::kStreaming);
    }
    finish_streaming();
  });
}

}  // namespace

void sample_pointwise(const GridSampleProblem& p, Fetch fetch) {
  p.input.dtype == DType::kFloat64 ? run<double>(p, fetch) : run<float>(p, fetch);
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cliffless {

HWY_EXPORT(sample_pointwise);

Algorithm<GridSampleProblem> sampling::gather() {
  return {"gather", &refuse_large_image,
          [](const GridSampleProblem& p) { return 0.5e-6 + threaded(core_seconds(p, Fetch::kGather)); },
          [](const GridSampleProblem& p) { HWY_DYNAMIC_DISPATCH(sample_pointwise)(p, Fetch::kGather); }};
}

Algorithm<GridSampleProblem> sampling::runs() {
  return {"runs",
          [](const GridSampleProblem& p) {
            return runs_for(p) == Fetch::kGather ? "neither a sample's taps nor its channels are adjacent in memory"
                                                 : refuse_large_image(p);
          },
          [](const GridSampleProblem& p) { return 0.5e-6 + threaded(core_seconds(p, runs_for(p))); },
          [](const GridSampleProblem& p) { HWY_DYNAMIC_DISPATCH(sample_pointwise)(p, runs_for(p)); }};
}

}  // namespace cliffless
#endif
