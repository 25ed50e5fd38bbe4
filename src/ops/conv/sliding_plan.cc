#include "ops/conv/sliding_plan.h"

#include <algorithm>
#include <utility>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "engines/multiply/product.h"
#include "simd/machine.h"

namespace cliffless::convolution {
namespace {

// The mean length of the chains along an axis, for a tile whose vectors are `step` outputs apart.
double chain_length(const Axis& axis, int64_t step) {
  const int64_t apart = step * axis.stride;
  if (apart % axis.dilation != 0) return 1;
  return std::clamp<double>(real(axis.taps) / real(apart / axis.dilation), 1, kLongestChain);
}

// Cycles for one tap of one vector. Most loads straddle two cache lines.
double tap_cycles(double chain) { return std::max(0.56, 1.25 / chain); }

}  // namespace

SlidingPlan::SlidingPlan(const Correlation& c) : lanes_(machine().lanes(c.input.dtype)) {
  const Machine& cpu = machine();
  const int64_t element = size_of(compute_dtype(c.input.dtype));
  const auto& [depth, rows, cols] = c.axes;
  workers = workers_for(c.arithmetic_seconds() + memory_seconds(c.activation_bytes()));

  const auto waste = [](int64_t size, int64_t unit) {
    return real(round_up(size, unit)) / real(size);
  };
  // Starting a tile costs about as much as one of its rows.
  const auto cost = [&, out = rows.out](int64_t h) { return ceil_div(out, h) * (h + 1); };
  height = kLowestTile;
  for (int64_t h = kLowestTile; h <= cpu.registers / 2; h += 2)
    height = cost(h) < cost(height) ? h : height;
  upright = waste(rows.out, height) * waste(cols.out, lanes_) * tap_cycles(chain_length(rows, 1)) <=
            waste(cols.out, kLowestTile * lanes_) *
                tap_cycles(cols.stride == 1 ? chain_length(cols, lanes_) : 1);
  if (!upright) height = kLowestTile;

  // In tiles. Enough rows of them that the halo does not dominate the copy.
  const int64_t tile_rows = upright ? height : 1;
  const int64_t tile_cols = upright ? lanes_ : height * lanes_;
  const std::array<int64_t, 3> sizes{depth.out, ceil_div(rows.out, tile_rows),
                                     ceil_div(cols.out, tile_cols)};
  const int64_t least_rows = ceil_div(3 * (rows.taps - 1) * rows.dilation + 1, tile_rows);
  const int64_t budget = 3 * cpu.l1_bytes / element / (height * lanes_);
  int64_t tiles =
      std::max(budget, least_rows * std::min(sizes[2], ceil_div(16 * lanes_, tile_cols)));
  const int64_t all = c.batch() * sizes[0] * sizes[1] * sizes[2];
  if (workers > 1) tiles = std::min(tiles, ceil_div(all * c.groups(), 4 * int64_t{workers}));
  // Groups follow each other in memory, and images do not.
  if (c.groups() > 1) tiles = std::min(tiles, all / c.batch());
  blocks = Blocks::of(c.batch(), sizes, tiles, least_rows);
  const int64_t per_block = blocks[0].positions();
  blocks.spatial[1] = {rows.out, std::min(rows.out, blocks.spatial[1].step * tile_rows)};
  blocks.spatial[2] = {cols.out, std::min(cols.out, blocks.spatial[2].step * tile_cols)};

  const auto with = [&](int64_t group_count, int64_t channels) {
    return WindowLayout(c.input, c.axes, WindowOrder::kAdjacentOutputs, padded(blocks[0]),
                        group_count, channels);
  };
  slabs = Split::even(c.in_channels(), cpu.l2_bytes / 4 / element / with(1, 1).elements);
  const int64_t share = ceil_div(c.groups() * blocks.count(), workers > 1 ? 4 * workers : 1);
  const int64_t fitting = budget / 2 / (per_block * std::max(c.in_channels(), c.out_channels()));
  groups = Split::even(c.groups(), slabs.pieces() == 1 ? std::min(fitting, share) : 1);
  window = with(groups.step, slabs.step);
  pitch = upright ? window.outputs(blocks[0]).stride[2] : lanes_;
}

Block SlidingPlan::padded(Block block) const {
  block.spatial[1].count = round_up(block.spatial[1].count, upright ? height : 1);
  block.spatial[2].count = round_up(block.spatial[2].count, upright ? lanes_ : height * lanes_);
  return block;
}

double SlidingPlan::seconds(const Correlation& c) const {
  const View output = block_of(c.output, blocks[0], groups[0], {0, c.out_channels()});
  const double chain = upright                 ? chain_length(c.axes[1], 1)
                       : c.axes[2].stride == 1 ? chain_length(c.axes[2], lanes_)
                                               : 1;
  const double vectors =
      real(groups.step * c.out_channels() * padded(blocks[0]).positions() / lanes_);
  double task = vectors * (real(c.in_channels() * c.taps()) * tap_cycles(chain) + 4) * kCycle +
                real(slabs.pieces()) * window.seconds() + 0.1e-6;
  if (output.dtype != window.shape.dtype || output.stride[kWidth] != 1) {
    task += copy_seconds(output, contiguous_like(output, nullptr, window.shape.dtype));
  }
  const double memory = memory_seconds(c.activation_bytes());
  return real(ceil_div(tasks(), workers)) * task + 0.5 * memory / workers +
         real(c.weight.elements()) * 1.5 * kCycle + (workers > 1 ? 3e-6 : 1e-6);
}

std::vector<SlidingPlan::Chain> SlidingPlan::chains(std::vector<int64_t>& order) const {
  std::vector<int64_t> offsets;
  list_offsets(window.taps(1), offsets);
  order = multiples(std::ssize(offsets), 1);
  std::ranges::sort(order, {},
                    [&](int64_t tap) { return std::pair(offsets[tap] % pitch, offsets[tap]); });
  std::vector<Chain> result;
  for (size_t first = 0, end = 1; first < order.size(); first = end++) {
    while (end < order.size() && offsets[order[end]] == offsets[order[end - 1]] + pitch) ++end;
    const Split pieces = Split::even(static_cast<int64_t>(end - first), kLongestChain);
    for (int64_t i = 0; i < pieces.pieces(); ++i) {
      result.push_back({offsets[order[first + pieces[i].first]], pieces[i].count});
    }
  }
  return result;
}

}  // namespace cliffless::convolution
