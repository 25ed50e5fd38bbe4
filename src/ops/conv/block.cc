#include "ops/conv/block.h"

#include <algorithm>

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
  Block reach = block;
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = c.axes[i];
    const int64_t first = std::clamp<int64_t>(axis.source(block.spatial[i].first, 0), 0, axis.in);
    const int64_t end = axis.source(block.spatial[i].end() - 1, axis.taps - 1) + 1;
    reach.spatial[i] = {first, std::clamp(end, first, axis.in) - first};
  }
  return block_of(c.input, reach, groups, channels);
}

std::array<Padding, 3> padding_of(const std::array<Axis, 3>& axes, const Block& block) {
  std::array<Padding, 3> padding;
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = axes[i];
    const Range outputs = block.spatial[i];
    padding[i] = {
        outputs.count, std::max<int64_t>(-axis.source(outputs.first, 0), 0),
        std::max<int64_t>(axis.source(outputs.end() - 1, axis.taps - 1) + 1 - axis.in, 0)};
  }
  return padding;
}

Correlation part_of(const Correlation& c, const Block& block, Range groups, Range outs) {
  Correlation part = c;
  const auto select = [&](const View& view) {
    return view.sliced(kGroup, groups.first, groups.count).sliced(kOut, outs.first, outs.count);
  };
  part.input = c.input.sliced(kGroup, groups.first, groups.count)
                   .sliced(kBatch, block.batch.first, block.batch.count);
  part.weight = select(c.weight);
  if (c.bias.present()) part.bias = select(c.bias);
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
