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
#include "ops/grid_sample/sample-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {
namespace {

using sampling::Fetch;

constexpr int64_t kBlockPoints = 1024;
constexpr int64_t kBlockChannels = 16;

template <class T, int kTaps>
auto sampler_for(Fetch fetch, int64_t pixel_stride) {
  constexpr int kN = kLanes<T>;
  if constexpr (kTaps > 1 && kTaps <= kN) {
    if (fetch == Fetch::kRowRuns) return &sample<RowRuns<T, kTaps, 1>>;
  }
  if constexpr (kTaps > 1 && 4 * kTaps <= kN) {
    if (fetch == Fetch::kPixelRuns) {
      return pixel_stride == 3 ? &sample<RowRuns<T, kTaps, 3>> : &sample<RowRuns<T, kTaps, 4>>;
    }
  }
  if constexpr (kN >= 4) {
    if (fetch == Fetch::kChannelRuns) return &sample<ChannelRuns<T, kTaps>>;
  }
  return &sample<Gathers<T, kTaps>>;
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
      const View part =
          grid_.sliced(0, image, 1).sliced(1, at / width, rows).sliced(2, at % width, cols);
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
  const auto sampler = taps == 1   ? sampler_for<T, 1>(fetch, p.input.stride[3])
                       : taps == 2 ? sampler_for<T, 2>(fetch, p.input.stride[3])
                                   : sampler_for<T, 4>(fetch, p.input.stride[3]);
  const View& in = p.input;
  const Points<T> source(p);
  const int workers = workers_for(sampling::core_seconds(p, fetch));
  const int64_t plane = p.output.size[2] * p.output.size[3];
  const Split channels = Split::even(in.size[1], kBlockChannels, 4);
  const Split points = Split::even(
      plane, std::min(kBlockPoints, plane * in.size[0] * channels.pieces() / workers), 16);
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
                       stride(3),
                       stride(2),
                       in.stride[1],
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
  return {
      "gather", &refuse_large_image,
      [](const GridSampleProblem& p) { return 0.5e-6 + threaded(core_seconds(p, Fetch::kGather)); },
      [](const GridSampleProblem& p) { CLIFFLESS_DISPATCH(sample_pointwise, p, Fetch::kGather); }};
}

Algorithm<GridSampleProblem> sampling::runs() {
  return {
      "runs",
      [](const GridSampleProblem& p) {
        return runs_for(p) == Fetch::kGather
                   ? "neither a sample's taps nor its channels are adjacent in memory"
                   : refuse_large_image(p);
      },
      [](const GridSampleProblem& p) { return 0.5e-6 + threaded(core_seconds(p, runs_for(p))); },
      [](const GridSampleProblem& p) { CLIFFLESS_DISPATCH(sample_pointwise, p, runs_for(p)); }};
}

}  // namespace cliffless
#endif
