// Winograd's minimal filtering: transformed tiles of the input meet transformed weights in one
// matrix product per point, and the sums are transformed back. With 3x3 taps, a tile of 6x6 points
// takes a quarter of the multiplications.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "engines/multiply/product.h"
#include "ops/conv/problem.h"
#include "ops/conv/winograd_exactness.h"
#include "ops/conv/winograd_range.h"
#include "ops/conv/winograd_tiles.h"
#include "simd/machine.h"

namespace cliffless::convolution {
namespace {

// Weights are transposed this many channels at a time.
constexpr int64_t kPackedChannels = 16;
constexpr int64_t kMostSharedBytes = 256 << 20;

// A task is one block of one group, for a range of output channels, which it takes a panel at a
// time. A product takes a chunk of the input channels.
struct Plan {
  CellGrid tiling;
  Blocks blocks;
  Split outs, chunks;
  int64_t width;  // of a panel
  // Transformed once for all tasks. With few tiles, each task transforms its own instead, and uses
  // them while they are in L2.
  bool shares_weights;
  int64_t point_pitch;  // of the transformed weights of a chunk and a panel
  int workers;
  WindowLayout window;

  Plan(const Correlation& c, int points);

  int64_t tasks(const Correlation& c) const { return c.groups() * blocks.count() * outs.pieces(); }
  int64_t chunk_size() const { return tiling.points() * point_pitch; }
  double seconds(const Correlation& c) const;
};

Plan::Plan(const Correlation& c, int points) : tiling(c, points) {
  const DType dtype = compute_dtype(c.input.dtype);
  const int64_t lanes = machine().lanes(dtype);
  const int64_t l2 = machine().l2_bytes / size_of(dtype);
  const int64_t depth = c.in_channels() * c.axes[0].taps;
  workers = workers_for(c.arithmetic_seconds() / 2);
  width = panel_width(c.out_channels(), dtype);

  // A block has enough tiles to pay for streaming the weights past them, unless all fits L2.
  const int64_t weights = tiling.points() * depth * round_up(c.out_channels(), width);
  int64_t tiles = std::clamp<int64_t>(
      (l2 * 3 / 4 - weights) / (tiling.points() * (depth + 2 * width)), 60, 192);
  const bool few = tiling.tiles() * tiling.points() * 2 * lanes <= l2 / 3 &&
                   c.groups() * c.out_channels() >= 2 * lanes * workers;
  if (few) {
    tiles = tiling.tiles();
  } else if (workers > 1) {
    const int64_t pieces = ceil_div((weights > l2 ? 1 : 4) * int64_t{workers}, c.groups());
    tiles = std::clamp<int64_t>(ceil_div(tiling.tiles(), pieces), 24, tiles);
  }
  blocks = tiling.blocks(tiles);
  shares_weights = blocks.count() > 1 && c.groups() * weights <= kMostSharedBytes / size_of(dtype);

  int64_t terms = multiplier(dtype).depth;
  if (!shares_weights) {
    // Narrow panels leave room for longer chunks, so the sums are read back less often.
    width = std::min(width, 2 * lanes);
    terms = std::min(terms, l2 / 3 / (tiling.points() * width));
  }
  const int64_t most = std::max<int64_t>(terms / c.axes[0].taps / kPackedChannels, 1);
  chunks = Split::even(c.in_channels(), most * kPackedChannels, kPackedChannels);
  point_pitch = spread_pitch(chunks.step * c.axes[0].taps * width, dtype);
  // A worker that gets several ranges of one block transforms its inputs once.
  const bool enough = c.groups() * blocks.count() >= 8 * int64_t{workers};
  outs = {c.out_channels(), enough ? c.out_channels() : width};
  window = tile_window(c.input, c.axes, tiling.padded(blocks[0]), c.in_channels());
}

double Plan::seconds(const Correlation& c) const {
  const DType dtype = window.shape.dtype;
  const Block cells = blocks[0];
  const int64_t tiles = tiling.tiles(cells);
  const int64_t cols = std::min(width, c.out_channels());
  const View output = block_of(c.output, tiling.clipped(cells), {0, 1}, {0, cols});
  const double slices = real(window.spans[0].extent) / real(cells.spatial[0].count);
  const double inputs =
      real(tiles) * slices * tiling.transform_seconds(c.in_channels()) +
      real(c.in_channels()) / real(window.shape.size[kChannel]) * window.seconds();
  // Sums that crowd everything else out of L2 slow the products by a third on Zen 4.
  const bool crowded =
      4 * tiles * tiling.points() * width * size_of(dtype) > 3 * machine().l2_bytes;
  const double panel = (crowded ? 1.35 : 1) * real(tiling.points() * c.in_channels()) /
                           real(chunks.step) *
                           multiply_seconds(tiles, cols, chunks.step * c.axes[0].taps, dtype) +
                       real(tiles) * tiling.transform_seconds(cols) +
                       copy_seconds(output, as_rows(output, nullptr, dtype, kChannel, width));
  const double panels = real(ceil_div(c.out_channels(), width));
  const double all_blocks = real(c.groups()) * real(tiling.tiles()) / real(tiles);
  const double transformed = real(c.groups() * c.in_channels() * c.axes[0].taps) * panels;
  const double shared =
      shares_weights ? transformed * real(tiling.points() * width * size_of(dtype)) : 0;
  const double weights = transformed * (0.8 * tiling.transform_seconds(width)) +
                         real(c.weight.elements()) * 0.3 * kCycle + 2 * memory_seconds(shared);
  const double memory = memory_seconds(c.activation_bytes() + bytes_of(c.weight));
  const double balance = real(round_up(tasks(c), workers)) / real(tasks(c));
  return (std::max(all_blocks, real(workers)) * inputs + balance * all_blocks * panels * panel +
          weights * real(shares_weights ? 1 : blocks.count()) + 0.8 * memory) /
             workers +
         (workers > 1 ? 6e-6 : 2e-6);
}

template <class T>
class WeightTransformer {
 public:
  WeightTransformer(const Correlation& c, const Plan& plan)
      : c_(c),
        plan_(plan),
        transform_(Stage::kFilter, plan.tiling.axes()),
        packed_(kPackedChannels * c.taps() * plan.width) {}

  // Gives each point a panel.
  void operator()(T* to, int64_t group, Range channels, Range outs) const {
    const int64_t width = plan_.width;
    const int64_t count = round_up(outs.count, machine().lanes(kDTypeOf<T>));
    const int64_t row = c_.axes[2].taps * width;
    for (int64_t first = channels.first; first < channels.end(); first += kPackedChannels) {
      const Range some{first, std::min(kPackedChannels, channels.end() - first)};
      pack_panels(packed_.data(), weights_of(c_, group, some, outs), width);
      for (int64_t k = 0; k < some.count * c_.axes[0].taps; ++k, to += width) {
        transform_({packed_.data() + k * c_.axes[1].taps * row, row, width},
                   {to, plan_.tiling.axes()[1].points * plan_.point_pitch, plan_.point_pitch},
                   count);
      }
    }
  }

 private:
  const Correlation& c_;
  const Plan& plan_;
  const Transform<T> transform_;
  const Workspace<T> packed_;
};

template <class T>
class Worker {
 public:
  Worker(const Correlation& c, const Plan& plan, const T* shared)
      : c_(c),
        plan_(plan),
        tiling_(plan.tiling),
        shared_(shared),
        inputs_(tiling_, plan.window, plan.blocks[0], c.in_channels()),
        transformer_(c, plan),
        transform_(Stage::kOutput, tiling_.axes()),
        tile_pitch_(spread_pitch(tiling_.points() * plan.width, kDType)),
        weights_(plan.shares_weights ? 0 : plan.chunk_size()),
        bias_(plan.width),
        sums_(tiling_.tiles(plan.blocks[0]) * tile_pitch_),
        pixels_(tiling_.padded(plan.blocks[0]).positions() * plan.width) {}

  // Returns false, with the outputs unfinished, if a tile is not finite or has too wide a range.
  bool run(int64_t task) {
    const Range outs = plan_.outs.take(task);
    const bool fresh = std::exchange(transformed_, task) != task;
    const Block cells = plan_.blocks.take(task);
    if (fresh) {
      inputs_.transform(cells, task, {0, c_.in_channels()});
      order_.set(tiling_, cells);
      order_.apply(inputs_.tiles(), rows_);
    }
    int64_t next = transformed_ + 1;
    const Block next_block = tiling_.clipped(plan_.blocks.take(next));
    const Ahead input = next < c_.groups()
                            ? Ahead::of(input_of(c_, next_block, {next, 1}, {0, c_.in_channels()}))
                            : Ahead{};
    for (int64_t out = outs.first; out < outs.end(); out += plan_.width) {
      const Range panel{out, std::min(plan_.width, outs.end() - out)};
      const Ahead output = Ahead::of(block_of(c_.output, tiling_.clipped(cells), {task, 1}, panel));
      multiply_points(task, panel,
                      input.share(out / plan_.width, ceil_div(c_.out_channels(), plan_.width)),
                      output);
      if (!write_outputs(cells, task, panel)) return false;
    }
    return true;
  }

 private:
  static constexpr DType kDType = kDTypeOf<T>;

  // Meanwhile prefetches `input`, and then `output`.
  void multiply_points(int64_t group, Range panel, const Ahead& input, const Ahead& output) {
    const auto& [height, width] = tiling_.axes();
    const int64_t biased =
        c_.bias.present() ? height.unit_point() * width.points + width.unit_point() : -1;
    if (biased >= 0) pack_panels(bias_.data(), filters_of(c_.bias, {group, 1}, panel), plan_.width);
    const int64_t panels = ceil_div(c_.out_channels(), plan_.width);
    const int64_t chunks = plan_.chunks.pieces();
    const int64_t points = tiling_.points();
    for (int64_t i = 0; i < chunks; ++i) {
      const Range channels = plan_.chunks[i];
      const T* weights = weights_.data();
      Ahead next_weights;
      if (plan_.shares_weights) {
        weights = shared_ +
                  ((group * panels + panel.first / plan_.width) * chunks + i) * plan_.chunk_size();
      } else {
        transformer_(weights_.data(), group, channels, panel);
        const int64_t out = i + 1 < chunks ? panel.first : panel.end();
        const Range outs{out, std::min(plan_.width, c_.out_channels() - out)};
        if (outs.count > 0)
          next_weights = Ahead::of(weights_of(c_, group, plan_.chunks[(i + 1) % chunks], outs));
      }
      Product<T> product{0, round_up(panel.count, machine().lanes(kDType)),
                         channels.count * c_.axes[0].taps};
      for (int64_t point = 0; point < points; ++point, weights += plan_.point_pitch) {
        const Range tiles = order_.needing(point / width.points == height.points - 1,
                                           point % width.points == width.points - 1);
        if (i == 0) clear_sums(point, tiles);
        if (tiles.count == 0) continue;
        product.rows = tiles.count;
        product.a = {inputs_.point(point), rows_.data() + tiles.first,
                     inputs_.terms().data() + channels.first * c_.axes[0].taps};
        product.b = {weights, plan_.width, plan_.width, 0};
        product.sums = {sums_.data() + tiles.first * tile_pitch_ + point * plan_.width,
                        tile_pitch_};
        product.addend = {point == biased ? bias_.data() : nullptr, 0, 1};
        if (i > 0) product.accumulate();

        product.ahead[0] = plan_.shares_weights ? Ahead::range(weights + plan_.point_pitch,
                                                               plan_.point_pitch * sizeof(T))
                                                : next_weights.share(point, points);

        product.ahead[1] = inputs_.ahead((point + 1) % points, channels);
        const int64_t step = 2 * (i * points + point);
        const int64_t half = chunks * points;
        product.ahead[2] = step < half ? input.share(step / 2, half / 2)
                                       : output.share((step - half) / 2, half / 2);
        multiply(product);
      }
    }
  }

  // Those of the other tiles, which the output transform reads all the same.
  void clear_sums(int64_t point, Range kept) const {
    for (const Range tiles : {Range{0, kept.first}, {kept.end(), std::ssize(rows_) - kept.end()}}) {
      for (int64_t tile = tiles.first; tile < tiles.end(); ++tile) {
        std::fill_n(&sums_[tile * tile_pitch_ + point * plan_.width], plan_.width, T{0});
      }
    }
  }

  bool write_outputs(const Block& cells, int64_t group, Range panel) {
    const View output = block_of(c_.output, tiling_.clipped(cells), {group, 1}, panel);
    View pixels = as_rows(block_of(c_.output, tiling_.padded(cells), {group, 1}, panel),
                          pixels_.data(), kDType, kChannel, plan_.width);
    tiling_.list_corners(cells, cells.spatial[0].count, pixels, unordered_);
    order_.apply(unordered_, corners_);
    const int64_t count = round_up(panel.count, machine().lanes(kDType));
    const RangeCheck<T> range(std::max(tiling_.axes()[0].points, tiling_.axes()[1].points),
                              panel.count);
    const std::array whole{tiling_.axes()[0].outputs(), tiling_.axes()[1].outputs()};
    Grid<const T> from{sums_.data(), tiling_.axes()[1].points * plan_.width, plan_.width};
    for (const int64_t corner : corners_) {
      const T total = transform_(from, tiling_.grid(pixels_.data() + corner, pixels), count);
      if (!std::isfinite(total)) return false;
      const auto tile = tiling_.grid<const T>(pixels_.data() + corner, pixels);
      if (!range.passes(tile, whole, total)) {
        // What hangs over the edge may be anything.
        const auto inside = tiling_.outputs_inside(corner, pixels, output);
        if (!range.passes(tile, inside, range.total(tile, inside))) return false;
      }
      from.data += tile_pitch_;
    }
    pixels.size = output.size;
    copy(output, pixels);
    return true;
  }

  const Correlation& c_;
  const Plan& plan_;
  const CellGrid& tiling_;
  const T* const shared_;
  InputTiles<T> inputs_;
  int64_t transformed_ = -1;  // the block and group that `inputs_` holds
  const WeightTransformer<T> transformer_;
  const Transform<T> transform_;
  const int64_t tile_pitch_;  // of the sums, which are laid out by tile, point and channel
  const Workspace<T> weights_, bias_, sums_, pixels_;
  TileOrder order_;
  std::vector<int64_t> rows_, unordered_, corners_;
};

template <class T>
void run_as(const Correlation& c, int points) {
  if (promises_exact_results(c.weight)) return run_plainly(c);
  const Plan plan(c, points);
  const Split panels{c.out_channels(), plan.width};
  const int64_t pieces = c.groups() * panels.pieces() * plan.chunks.pieces();
  const Workspace<T> shared(plan.shares_weights ? pieces * plan.chunk_size() : 0);
  if (plan.shares_weights) {
    const Split parts{plan.chunks.step, kPackedChannels};
    parallel(pieces * parts.pieces(), plan.workers, [&](Tasks& tasks) {
      const WeightTransformer<T> transformer(c, plan);
      for (int64_t task = 0; tasks.next(task);) {
        const Range part = parts.take(task);
        T* const to =
            shared.data() + task * plan.chunk_size() + part.first * c.axes[0].taps * plan.width;
        const Range chunk = plan.chunks.take(task);
        const Range panel = panels.take(task);
        transformer(to, task,
                    {chunk.first + part.first, std::min(part.count, chunk.count - part.first)},
                    panel);
      }
    });
  }

  // For each block of each group. One panel's channels may be too few to reveal a wide range.
  std::vector<std::atomic<bool>> spoilt(c.groups() * plan.blocks.count());
  parallel(plan.tasks(c), plan.workers, [&](Tasks& tasks) {
    Worker<T> worker(c, plan, shared.data());
    for (int64_t task = 0; tasks.next(task);) {
      std::atomic<bool>& block = spoilt[task / plan.outs.pieces()];
      if (!block && !worker.run(task)) block = true;
    }
  });

  // The transforms spread an inf, a NaN or a huge value's rounding error over a tile, fill holes of
  // zeros with noise, and may overflow where a plain sum does not.
  for (int64_t i = 0; i < std::ssize(spoilt); ++i) {
    if (!spoilt[i]) continue;
    int64_t group = i;
    const Block block = plan.tiling.clipped(plan.blocks.take(group));
    run_plainly(part_of(c, block, {group, 1}, {0, c.out_channels()}));
  }
}

}  // namespace

template <int kPoints>
Method winograd() {
  return planned<Plan, &run_as<float>, &run_as<double>, kPoints>(
      winograd_name(kPoints), [](const Correlation& c) { return refuse_winograd(c, kPoints); },
      /*is_local=*/false);
}

template Method winograd<4>();
template Method winograd<6>();
template Method winograd<8>();

}  // namespace cliffless::convolution
