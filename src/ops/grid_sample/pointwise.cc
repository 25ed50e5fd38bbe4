// Sampling with one output point per lane. The two algorithms differ in how taps are fetched:
// "gather" loads each on its own, from any strides; "runs" loads neighbours in memory together,
// which are the taps of a row or the channels of a pixel.
#include "core/layout.h"
#include "core/parallel.h"
#include "core/workspace.h"
#include "engines/move/copy.h"
#include "ops/grid_sample/fetch.h"
#include "ops/grid_sample/points-inl.h"
#include "ops/grid_sample/problem.h"
#include "ops/grid_sample/sample-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using sampling::Fetch;

constexpr int64_t kBlockPoints = 1024;
constexpr int64_t kBlockChannels = 16;

template <class T, int kTaps, int kAxes>
auto sampler_for(Fetch fetch, int64_t pixel_stride) {
  constexpr int kN = kLanes<T>;
  if constexpr (kTaps > 1 && kTaps <= kN) {
    if (fetch == Fetch::kRowRuns) return &sample<T, kTaps, kAxes, RowRuns<T, kTaps, kAxes, 1>>;
  }
  if constexpr (kAxes == 2 && kTaps > 1 && 4 * kTaps <= kN) {
    if (fetch == Fetch::kPixelRuns) {
      return pixel_stride == 3 ? &sample<T, kTaps, kAxes, RowRuns<T, kTaps, 2, 3>>
                               : &sample<T, kTaps, kAxes, RowRuns<T, kTaps, 2, 4>>;
    }
  }
  if constexpr (kN >= 4) {
    if (fetch == Fetch::kChannelRuns) return &sample<T, kTaps, kAxes, ChannelRuns<T, kTaps, kAxes>>;
  }
  return &sample<T, kTaps, kAxes, Gathers<T, kTaps, kAxes>>;
}

template <class T>
void run(const GridSampleProblem& p, Fetch fetch) {
  Scratch widened;
  const View in = sampling::fetchable(p, widened);
  const auto sampler = for_mode(
      p, [&]<int kTaps, int kAxes>() { return sampler_for<T, kTaps, kAxes>(fetch, in.stride[3]); });
  const Points<T> source(p);
  const int workers = workers_for(sampling::core_seconds(p, fetch));
  const View output = as_planes(p.output);
  const int64_t plane = output.size[2];
  const Split channels = Split::even(in.size[1], kBlockChannels, 4);
  const Split points = Split::even(
      plane, std::min(kBlockPoints, plane * in.size[0] * channels.pieces() / workers), 16);
  const Stores stores = plane >= 256 ? stores_for(p.output) : Stores::kCached;
  const bool staged = stores == Stores::kStreaming || output.dtype != kDTypeOf<T>;
  const Axes<T> axes(p, in);

  parallel(in.size[0] * channels.pieces() * points.pieces(), workers, [&](Tasks& tasks) HWY_ATTR {
    HWY_ALIGN T coordinates[3 * kBlockPoints + Points<T>::kSlack];
    const Workspace<T> stage(staged ? channels.step * points.step : 0);
    for (int64_t task = 0; tasks.next(task);) {
      const Range block = points.take(task);
      const Range chunk = channels.take(task);
      const View out = part_of(output, task, chunk, block);
      const View to = staged ? contiguous_like(out, stage.data(), kDTypeOf<T>) : out;
      const T* const image = in.as<T>() + task * in.stride[0] + chunk.first * in.stride[1];
      sampler({axes, in.stride[1], image, chunk.count, to.as<T>(), to.stride[1]},
              source.get(task, block, coordinates), block.count);
      if (staged) copy(out, to, stores);
    }
    finish_streaming();
  });
}

}  // namespace

void sample_pointwise(const GridSampleProblem& p, Fetch fetch) {
  p.input.dtype == DType::kFloat64 ? run<double>(p, fetch) : run<float>(p, fetch);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

Algorithm<GridSampleProblem> sampling::gather() {
  return {
      "gather",
      [](const GridSampleProblem& p) {
        if (const Refusal reason = refuse_mode(p)) return reason;
        return refuse_large_image(fetched_from(p));
      },
      [](const GridSampleProblem& p) { return 0.5e-6 + threaded(core_seconds(p, Fetch::kGather)); },
      [](const GridSampleProblem& p) { CLIFFLESS_DISPATCH(sample_pointwise, p, Fetch::kGather); }};
}

Algorithm<GridSampleProblem> sampling::runs() {
  return {
      "runs",
      [](const GridSampleProblem& p) {
        if (const Refusal reason = refuse_mode(p)) return reason;
        return runs_for(p) == Fetch::kGather
                   ? "neither a sample's taps nor its channels are adjacent in memory"
                   : refuse_large_image(fetched_from(p));
      },
      [](const GridSampleProblem& p) { return 0.5e-6 + threaded(core_seconds(p, runs_for(p))); },
      [](const GridSampleProblem& p) { CLIFFLESS_DISPATCH(sample_pointwise, p, runs_for(p)); }};
}

}  // namespace cliffless
#endif
