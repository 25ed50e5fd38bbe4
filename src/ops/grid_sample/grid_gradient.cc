// The gradient of the grid, with lanes across channels or across points. Points are independent.
#include <vector>

#include "core/parallel.h"
#include "ops/grid_sample/fetch.h"
#include "ops/grid_sample/gradients.h"
#include "ops/grid_sample/packed_images.h"
#include "ops/grid_sample/points-inl.h"
#include "ops/grid_sample/sample-inl.h"
#include "ops/grid_sample/visit-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr int64_t kBlockPoints = 256;

// The job's `out` is read, as the output's gradient. `slopes` is written in whole vectors.
template <class T, int kTaps, int kAxes>
void slopes_by_point(const Job<T>& shared, bool in_runs, const T* points, int64_t count,
                     T* slopes) {
  const Job<T> job = shared;  // which the stores cannot alias
  constexpr int kRows = Footprint<T, kTaps, kAxes>::kRows;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const Footprint<T, kTaps, kAxes> f(job.axes, points + kAxes * i);
    const Partial<T> lanes(count - i);
    Vec<T> dots[kRows * kTaps];
    std::fill_n(dots, kRows * kTaps, zeros<T>());
    const auto add = [&](const auto& fetch_row) CLIFFLESS_BODY {
      for (int64_t c = 0; c < job.channels; ++c) {
        const Vec<T> gradient = lanes.load(job.out + c * job.out_pitch + i);
        CLIFFLESS_UNROLL
        for (int row = 0; row < kRows; ++row) {
          Vec<T> values[kTaps];
          fetch_row(job.image + c * job.channel_stride, row, values);
          CLIFFLESS_UNROLL
          for (int k = 0, t = row * kTaps; k < kTaps; ++k, ++t)
            dots[t] = hn::MulAdd(hn::IfThenElseZero(f.inside(t), values[k]), gradient, dots[t]);
        }
      }
    };
    bool done = false;
    if constexpr (kTaps <= kLanes<T>) {
      RowRuns<T, kTaps, kAxes, 1> runs;
      done = in_runs && runs.plan(job, f);
      if (done)
        add([&](const T* plane, int row, Vec<T>(&values)[kTaps])
                CLIFFLESS_BODY { gather_runs(plane, runs.offsets[row], values); });
    }
    if (!done) {
      add([&](const T* plane, int row, Vec<T>(&values)[kTaps]) CLIFFLESS_BODY {
        for (int k = 0; k < kTaps; ++k)
          values[k] = gather(plane, f.row_offset(job.axes, row) + f.offset(job.axes, 0, k));
      });
    }
    const auto rates = f.slopes(job.axes);
    Vec<T> sums[3] = {zeros<T>(), zeros<T>(), zeros<T>()};
    CLIFFLESS_UNROLL
    for (int e = 0; e < kAxes * kRows * kTaps; ++e) {
      sums[e % kAxes] =
          hn::MulAdd(dots[e / kAxes], f.slope(rates, e / kAxes, e % kAxes), sums[e % kAxes]);
    }
    if constexpr (kAxes == 2) hn::StoreInterleaved2(sums[0], sums[1], Tag<T>(), slopes + 2 * i);
    if constexpr (kAxes == 3)
      hn::StoreInterleaved3(sums[0], sums[1], sums[2], Tag<T>(), slopes + 3 * i);
  }
}

using Cache = sampling::PackedImages::Cache;

// Calls compute(image, part of the gradient, points, slopes, cache, scratch). The last two are the
// worker's own.
template <class T, class Compute>
void for_each_block(const GridSampleProblem& p, const View& result, int workers,
                    const Compute& compute) {
  const View gradient = as_planes(p.output);
  const Points<T> source(p);
  const int64_t axes = sampling::axes_of(p), channels = p.input.size[1];
  const Split points{gradient.size[2],
                     std::clamp<int64_t>(8192 / channels / 32 * 32, 32, kBlockPoints)};
  const Split stretches{points.pieces(), 8};
  const View flat = merged(result);
  parallel(gradient.size[0] * stretches.pieces(), workers, [&](Tasks& tasks) HWY_ATTR {
    HWY_ALIGN T coordinates[3 * kBlockPoints + Points<T>::kSlack];
    HWY_ALIGN T slopes[3 * kBlockPoints];
    Cache cache;
    Scratch scratch;
    for (int64_t task = 0; tasks.next(task);) {
      const Range stretch = stretches.take(task);
      for (int64_t piece = stretch.first; piece < stretch.end(); ++piece) {
        const Range block = points[piece];
        compute(task, part_of(gradient, task, {0, channels}, block),
                source.get(task, block, coordinates), slopes, cache, scratch);
        const View to =
            flat.sliced(0, (task * points.total + block.first) * axes, block.count * axes);
        copy(to, contiguous_like(to, slopes, kDTypeOf<T>));
      }
    }
  });
}

template <class T>
void across_channels(const GridSampleProblem& p, const View& result, int workers) {
  const int64_t channels = p.input.size[1];
  const sampling::PackedImages images(p.input, channels, workers);
  const auto kernel = for_width<T>(images.width(), [&]<class P>() {
    return for_mode(
        p, []<int kTaps, int kAxes>() { return &find_slopes<P, std::max(kTaps, 2), kAxes>; });
  });
  std::vector<T> outside(round_up(channels, kWidestPack));
  const auto compute = [&](int64_t n, const View& part, const T* points, T* slopes, Cache& cache,
                           Scratch& scratch) {
    const View image = images.get(n, {0, channels}, cache);
    const View values = in_packs(part, images.width(), scratch);
    kernel(Visit<T>::of(p, image, outside.data(), points, values, slopes));
  };
  for_each_block<T>(p, result, workers, compute);
}

template <class T>
void across_points(const GridSampleProblem& p, const View& result, int workers) {
  Scratch widened;
  const View in = sampling::fetchable(p, widened);
  const Axes<T> axes(p, in);
  const bool in_runs = sampling::runs_for(p) == sampling::Fetch::kRowRuns;
  const auto kernel = for_mode(
      p, []<int kTaps, int kAxes>() { return &slopes_by_point<T, std::max(kTaps, 2), kAxes>; });
  const auto compute = [&](int64_t n, const View& part, const T* points, T* slopes,
                           Cache& /*cache*/, Scratch& scratch) {
    View rows = part;
    if (part.dtype != kDTypeOf<T> || part.stride[2] != 1) {
      rows = contiguous_like(part, scratch.reserve(part.elements() * sizeof(T)), kDTypeOf<T>);
      copy(rows, part);
    }
    kernel({axes, in.stride[1], in.as<T>() + n * in.stride[0], in.size[1], rows.as<T>(),
            rows.stride[1]},
           in_runs, points, part.size[2], slopes);
  };
  for_each_block<T>(p, result, workers, compute);
}

}  // namespace

void compute_grid_gradient(const GridSampleProblem& p, const View& result, int workers,
                           bool by_point) {
  if (p.interpolation == Interpolation::kNearest) return fill_zero(result);
  if (p.input.dtype == DType::kFloat64)
    return (by_point ? &across_points<double> : &across_channels<double>)(p, result, workers);
  (by_point ? &across_points<float> : &across_channels<float>)(p, result, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

void sampling::grid_gradient(const GridSampleProblem& p, const View& result, int workers,
                             bool by_point) {
  CLIFFLESS_DISPATCH(compute_grid_gradient, p, result, workers, by_point);
}

}  // namespace cliffless
#endif
