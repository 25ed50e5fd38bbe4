// Sampling with lanes across channels, for many channels or scattered points: a tap is then one
// cache line for 16 channels, where a planar image would take 16.
#include "core/parallel.h"
#include "ops/grid_sample/packed_images.h"
#include "ops/grid_sample/points-inl.h"
#include "ops/grid_sample/problem.h"
#include "ops/grid_sample/visit-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr int64_t kBlockPoints = 256;

template <class T>
void run(const GridSampleProblem& p, int workers) {
  const sampling::PackedImages images(p.input, kWidestPack, workers);
  const auto kernel = for_width<T>(images.width(), [&]<class P>() {
    return for_mode(p, []<int kTaps, int kAxes>() { return &read_points<P, kTaps, kAxes>; });
  });
  const Points<T> source(p);
  const View output = as_planes(p.output);
  const Split& channels = images.blocks();
  const Split stretches{output.size[2], 4 * kBlockPoints};
  const Stores stores = stores_for(p.output);

  parallel(
      output.size[0] * channels.pieces() * stretches.pieces(), workers, [&](Tasks& tasks) HWY_ATTR {
        HWY_ALIGN T coordinates[3 * kBlockPoints + Points<T>::kSlack];
        HWY_ALIGN T outside[4 * kWidestPack] = {};
        sampling::PackedImages::Cache cache;
        std::array<Scratch, 2> scratch;
        for (int64_t task = 0; tasks.next(task);) {
          const Range stretch = stretches.take(task);
          const Range block = channels.take(task);
          const View image = images.get(task, block, cache);
          const View out = part_of(output, task, block, stretch);
          // Streaming wants long rows, so the blocks of a stretch are collected first.
          View rows = out;
          if (stores == Stores::kStreaming) {
            const int64_t pitch = spread_pitch(stretch.count, kDTypeOf<T>);
            rows = {scratch[0].reserve(block.count * pitch * sizeof(T)),
                    kDTypeOf<T>,
                    3,
                    out.size,
                    {0, pitch, 1}};
          }
          for (int64_t first = 0; first < stretch.count; first += kBlockPoints) {
            const View to = rows.sliced(2, first, std::min(kBlockPoints, stretch.count - first));
            const View values = packs_like(to, images.width(), scratch[1]);
            const T* points = source.get(task, {stretch.first + first, to.size[2]}, coordinates);
            kernel(Visit<T>::of(p, image, outside, points, values));
            copy(to, values);
          }
          if (stores == Stores::kStreaming) copy(out, rows, stores);
        }
        finish_streaming();
      });
}

}  // namespace

void sample_channels(const GridSampleProblem& p, int workers) {
  p.input.dtype == DType::kFloat64 ? run<double>(p, workers) : run<float>(p, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

Algorithm<GridSampleProblem> sampling::channels() {
  static constexpr auto kSeconds = [](const GridSampleProblem& p) {
    return staging_seconds(p) + visiting_seconds(p);
  };
  return {"channels",
          [](const GridSampleProblem& p) {
            if (const Refusal reason = refuse_mode(p)) return reason;
            return p.input.size[1] == 1 ? "there is one channel" : refuse_packs(p.input);
          },
          [](const GridSampleProblem& p) { return 1e-6 + threaded(kSeconds(p)); },
          [](const GridSampleProblem& p) {
            CLIFFLESS_DISPATCH(sample_channels, p, workers_for(kSeconds(p)));
          }};
}

}  // namespace cliffless
#endif
