// Direct convolution: lanes run over the output positions of a patch, and weights are broadcast
// from where they lie. It wastes nothing on few channels, and next to nothing on short rows.
#include <vector>

#include "core/element.h"
#include "core/parallel.h"
#include "core/workspace.h"
#include "engines/move/copy.h"
#include "engines/move/dense.h"
#include "engines/multiply/tile-inl.h"
#include "ops/conv/direct_plan.h"
#include "ops/conv/problem.h"
#include "simd/ahead.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using namespace convolution;

// Longer sums are added up in pieces, which bounds their rounding error.
constexpr int64_t kLongestSum = 1024;
// With one or two output channels, this many vectors keep the multipliers' pipelines full.
constexpr int kWideVectors = 2 * kTileVectors;

template <class T>
struct Tile {
  const T* weights;
  int64_t weight_pitch;
  const T* patch;
  const int32_t* offsets;
  int64_t depth;
  const int32_t* starts;
  T* sums;
  int64_t sum_pitch;
  const T* bias;  // nullptr to add to the sums
};

template <class T, int kRows, int kVectors>
void tile_kernel(const Tile<T>& t) {
  const T* windows[kVectors];
  CLIFFLESS_UNROLL
  for (int v = 0; v < kVectors; ++v) windows[v] = t.patch + t.starts[v];
  Vec<T> sums[kRows][kVectors];
  clear<T>(sums);
  multiply_add<T>(
      t.depth, [&](int r, int64_t k) CLIFFLESS_BODY { return t.weights[r * t.weight_pitch + k]; },
      [&](int64_t k, int v) CLIFFLESS_BODY { return load(windows[v] + t.offsets[k]); }, sums);

  const Tile<T> fixed = t;  // which the stores cannot alias
  CLIFFLESS_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    T* to = fixed.sums + fixed.starts[v];
    CLIFFLESS_UNROLL
    for (int r = 0; r < kRows; ++r, to += fixed.sum_pitch) {
      store(hn::Add(sums[r][v], fixed.bias != nullptr ? splat(fixed.bias[r]) : load(to)), to);
    }
  }
}

// What the copies after this chunk's arithmetic will touch.
struct NextTile {
  Ahead input, output;

  void step() {
    input.step();
    output.step();
  }
};

// `tile` describes the first of `outs` output channels and of `vectors` vectors.
template <class T>
void multiply_patch(Tile<T> tile, int64_t outs, int64_t vectors, NextTile& ahead) {
  static constexpr auto kKernels = kernel_table<kTileRows * kTileVectors>(
      [](auto i) { return &tile_kernel<T, i / kTileVectors + 1, i % kTileVectors + 1>; });
  if (outs <= 2) {
    const auto wide =
        outs == 1 ? &tile_kernel<T, 1, kWideVectors> : &tile_kernel<T, 2, kWideVectors>;
    for (; vectors >= kWideVectors; vectors -= kWideVectors, tile.starts += kWideVectors) {
      ahead.step();
      wide(tile);
    }
  }
  // Tiles of nearly equal size, since a narrow one would leave the multipliers waiting.
  const int64_t row_tiles = ceil_div(outs, kTileRows);
  const int64_t least_rows = outs / row_tiles;
  const int64_t taller = outs % row_tiles;
  while (vectors > 0) {
    const int64_t width = vectors >= 2 * kTileVectors || vectors <= kTileVectors
                              ? std::min<int64_t>(vectors, kTileVectors)
                              : (vectors + 1) / 2;
    Tile<T> part = tile;
    for (int64_t i = 0; i < row_tiles; ++i) {
      const int64_t rows = least_rows + (i < taller ? 1 : 0);
      ahead.step();
      kKernels[(rows - 1) * kTileVectors + width - 1](part);
      part.weights += rows * part.weight_pitch;
      part.sums += rows * part.sum_pitch;
      if (part.bias != nullptr) part.bias += rows;
    }
    tile.starts += width;
    vectors -= width;
  }
}

template <class T>
void run(const Correlation& c, const DirectPlan& plan) {
  const PatchLayout& layout = plan.layout;
  T zero = 0;
  const Dense<T> weights(c.weight);
  const Dense<T> bias(
      c.bias.present() ? c.bias : View{&zero, kDTypeOf<T>, 1, {c.groups() * c.out_channels()}});
  const std::vector<int32_t> offsets = layout.tap_offsets(c, plan.chunks.step);
  const int64_t weight_pitch = c.in_channels() * c.taps();
  const Stores stores = outgrows_cache(c.output) ? Stores::kStreaming : Stores::kCached;

  parallel(plan.tasks(), plan.workers, [&](Tasks& tasks) HWY_ATTR {
    const int64_t patch_size =
        plan.groups.step * plan.chunks.step * layout.channel_pitch + kLanes<T>;
    const Workspace<T> memory(patch_size + plan.groups.step * plan.outs.step * plan.sum_pitch);
    T* const sums = memory.data() + patch_size;
    Patch patch(c, layout, {memory.data(), kDTypeOf<T>, 1, {patch_size}, {1}});
    std::vector<int32_t> starts;

    for (int64_t task = 0; tasks.next(task);) {
      const auto [block, groups, outs] = plan.task(task);
      const View output = block_of(c.output, block, groups, outs);
      layout.cover(block, kLanes<T>, starts);
      const auto vectors = static_cast<int64_t>(starts.size());
      const int64_t steps = groups.count * ceil_div(outs.count, kTileRows) *
                            (vectors / (outs.count <= 2 ? kWideVectors : kTileVectors));
      for (int64_t i = 0; i < plan.chunks.pieces(); ++i) {
        const Range chunk = plan.chunks[i];
        const int64_t depth = chunk.count * c.taps();
        patch.pack(block, groups, chunk);
        NextTile ahead;
        const bool last = i + 1 == plan.chunks.pieces();
        if (plan.prefetches && (!last || task + 1 < plan.tasks())) {
          const auto next = plan.task(last ? task + 1 : task);
          const View input = input_of(c, next.block, next.groups, plan.chunks[last ? 0 : i + 1]);
          ahead.input = Ahead::of(input).over(steps);
        }
        if (plan.prefetches && last && stores == Stores::kCached)
          ahead.output = Ahead::of(output).over(steps);
        for (int64_t g = 0; g < groups.count; ++g) {
          const int64_t out = (groups.first + g) * c.out_channels() + outs.first;
          for (int64_t k = 0; k < depth; k += kLongestSum) {
            const Tile<T> tile{weights.data() + out * weight_pitch + chunk.first * c.taps() + k,
                               weight_pitch,
                               memory.data() + g * chunk.count * layout.channel_pitch,
                               offsets.data() + k,
                               std::min(kLongestSum, depth - k),
                               starts.data(),
                               sums + g * outs.count * plan.sum_pitch,
                               plan.sum_pitch,
                               i == 0 && k == 0 ? bias.data() + out : nullptr};
            multiply_patch(tile, outs.count, vectors, ahead);
          }
        }
      }
      copy(output,
           layout.flat_view(sums, kDTypeOf<T>, block, groups.count, outs.count, plan.sum_pitch),
           stores);
    }
    finish_streaming();
  });
}

}  // namespace

void conv_direct(const Correlation& c, const DirectPlan& plan) {
  c.input.dtype == DType::kFloat64 ? run<double>(c, plan) : run<float>(c, plan);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

convolution::Method convolution::direct() {
  return {"direct",
          [](const Correlation& c) -> Refusal {
            // Only a kernel of very many taps can make a patch too large.
            const bool fits = c.taps() <= 64 || DirectPlan::best(c).seconds < kNever;
            return fits ? nullptr : "its workspace would be too large";
          },
          [](const Correlation& c) { return DirectPlan::best(c).seconds; },
          [](const Correlation& c) { CLIFFLESS_DISPATCH(conv_direct, c, DirectPlan::best(c)); }};
}

}  // namespace cliffless
#endif
