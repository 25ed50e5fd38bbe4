#include "ops/conv/block.h"

#include <algorithm>

#include "engines/move/copy.h"

namespace cliffless::convolution {

Blocks Blocks::of(int64_t images, const std::array<int64_t, 3>& sizes, int64_t positions,
                  int64_t least_rows) {
  Blocks blocks;
  blocks.spatial[2] = Split::even(sizes[2], positions / std::min(least_rows, sizes[1]));
  positions /= blocks.spatial[2].step;
  blocks.spatial[1] = Split::even(sizes[1], positions);
  positions /= sizes[1];
  blocks.spatial[0] = Split::even(sizes[0], positions);
  blocks.batch = Split::even(images, positions / sizes[0]);
  return blocks;
}

Block Blocks::take(int64_t& task) const {
  Block block;
  for (int axis = 2; axis >= 0; --axis) block.spatial[axis] = spatial[axis].take(task);
  block.batch = batch.take(task);
  return block;
}

View block_of(const View& view, const Block& block, Range groups, Range channels) {
  const Range ranges[] = {groups,           channels,         block.batch,
                          block.spatial[0], block.spatial[1], block.spatial[2]};
  View part = view;
  int64_t offset = 0;
  for (int dim = 0; dim < 6; ++dim) {
    offset += ranges[dim].first * view.stride[dim];
    part.size[dim] = ranges[dim].count;
  }
  return part.shifted(offset);
}

View input_of(const Correlation& c, const Block& block, Range groups, Range channels) {
  Block inside = block;
  for (int i = 0; i < 3; ++i) {
    const Range reach = c.axes[i].reach(block.spatial[i]);
    const int64_t first = std::clamp<int64_t>(reach.first, 0, c.axes[i].in);
    inside.spatial[i] = {first, std::clamp(reach.end(), first, c.axes[i].in) - first};
  }
  return block_of(c.input, inside, groups, channels);
}

std::array<Padding, 3> padding_of(const std::array<Axis, 3>& axes, const Block& block) {
  std::array<Padding, 3> padding;
  for (int i = 0; i < 3; ++i) {
    const Range reach = axes[i].reach(block.spatial[i]);
    padding[i] = {block.spatial[i].count, std::max<int64_t>(-reach.first, 0),
                  std::max<int64_t>(reach.end() - axes[i].in, 0)};
  }
  return padding;
}

void copy_runs(View to, const View& input, Range batch, Range groups, Range channels,
               const std::array<Runs, 3>& runs) {
  View from = block_of(input, {batch, {}}, groups, channels);
  std::array<int64_t, 3> tap{};
  for (int64_t left = runs[0].count * runs[1].count * runs[2].count; left > 0; --left) {
    int64_t to_offset = 0, from_offset = 0;
    for (int i = 0; i < 3; ++i) {
      const auto& [axis, outputs, count, pitch] = runs[i];
      const int dim = kDepth + i;
      const Range kept = axis.inside(outputs, tap[i]);
      to_offset += tap[i] * pitch + (kept.first - outputs.first) * to.stride[dim];
      from_offset += axis.source(kept.first, tap[i]) * input.stride[dim];
      from.stride[dim] = axis.stride * input.stride[dim];
      from.size[dim] = kept.count;
    }
    to.size = from.size;
    if (to.elements() > 0) copy(to.shifted(to_offset), from.shifted(from_offset));
    for (int i = 2; i >= 0 && ++tap[i] == runs[i].count; --i) tap[i] = 0;
  }
}

Correlation part_of(const Correlation& c, const Block& block, Range groups, Range outs) {
  Correlation part = c;
  part.input = c.input.sliced(kGroup, groups.first, groups.count)
                   .sliced(kBatch, block.batch.first, block.batch.count);
  part.weight = filters_of(c.weight, groups, outs);
  if (c.bias.present()) part.bias = filters_of(c.bias, groups, outs);
  part.output = block_of(c.output, block, groups, outs);
  for (int i = 0; i < 3; ++i) {
    part.axes[i].pad -= block.spatial[i].first * c.axes[i].stride;
    part.axes[i].out = block.spatial[i].count;
  }
  return part;
}

View as_rows(const View& part, void* data, DType dtype, int lanes, int64_t pitch) {
  View rows{data, dtype, part.rank, part.size};
  rows.stride[lanes] = 1;
  for (int dim = kWidth; dim >= kBatch; --dim) {
    rows.stride[dim] = pitch;
    pitch *= part.size[dim];
  }
  return rows;
}

std::optional<int64_t> row_pitch(const View& part, DType dtype, int lanes) {
  if (part.dtype != dtype || (part.stride[lanes] != 1 && part.size[lanes] > 1)) return std::nullopt;
  int64_t pitch = 0;
  int64_t rows = 1;
  for (int dim = kWidth; dim >= kBatch; --dim) {
    if (part.size[dim] == 1) continue;
    if (rows == 1) pitch = part.stride[dim];
    if (part.stride[dim] != rows * pitch) return std::nullopt;
    rows *= part.size[dim];
  }
  return pitch;
}

}  // namespace cliffless::convolution
