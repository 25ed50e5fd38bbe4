// A patch is a block of the input, copied and padded so that a convolution over it needs no bounds
// checks and no strides. The block's outputs are numbered by one flat position p. For each tap (a
// position in the filter), output p reads the patch at p + offset(tap).
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/integer.h"
#include "ops/conv/block.h"

namespace cliffless::convolution {

// Along an axis, the input is copied into planes. Tap k reads plane k % planes, at an offset of
// k / planes * shift. With stride 2 and 3 taps, taps 0 and 2 share a plane, and tap 1 has its own.
struct AxisPacking {
  int64_t planes = 1;
  int64_t shift = 0;
  int64_t halo = 0;  // the largest such offset: a plane is this much longer than its outputs

  // Taps that read the same inputs at different offsets share a plane.
  static AxisPacking shared(const Axis& axis);
  // A plane per tap. That is more to copy, but no arithmetic is wasted on a halo between rows.
  static AxisPacking unfolded(const Axis& axis) { return {axis.taps, 0, 0}; }
};

// The order of the dimensions that make up a flat position, outermost first.
enum class PatchOrder {
  // Row, image, depth, column. Short rows of many images fill a vector; halo outputs are discarded.
  kRows,
  // The same with the width unfolded: more to copy, and no halo.
  kUnfoldedRows,
  // Row, depth, column, image. For many small images: packing transposes, and no halo is computed.
  kImages,
};

// How the outputs are cut into blocks, and the layout of one block's patch.
struct PatchLayout : Blocks {
  PatchOrder order;
  std::array<AxisPacking, 3> packing;
  // In elements.
  int64_t image_pitch = 0;
  int64_t col_pitch = 0;
  int64_t depth_pitch = 0;
  int64_t row_pitch = 0;
  int64_t plane_pitch = 0;
  int64_t channel_pitch = 0;

  // Blocks of about `positions` outputs.
  PatchLayout(const Correlation& c, PatchOrder patch_order, int64_t positions, int64_t lanes);

  // The flat positions that a block's outputs span.
  int64_t positions() const { return spatial[1].step * row_pitch; }
  int64_t padded_width() const { return spatial[2].step + packing[2].halo; }
  int64_t planes() const { return packing[0].planes * packing[1].planes * packing[2].planes; }

  // offset(tap) for `channels` channels, in the order of a contiguous weight.
  std::vector<int32_t> tap_offsets(const Correlation& c, int64_t channels) const;

  // Covers the block's outputs with as few vectors as possible, and lists where each one starts.
  void cover(const Block& block, int64_t lanes, std::vector<int32_t>& starts) const;
  // Roughly how many vectors cover() lists for a full block.
  double vectors(int64_t lanes) const;

  // The outputs of a block as they lie at flat positions, shaped like Correlation::output.
  View flat_view(void* data, DType dtype, const Block& block, int64_t groups, int64_t channels,
                 int64_t pitch) const;

  // One core's cycles to pack one channel of a full block, and to move one channel of outputs.
  double pack_cycles(const Correlation& c, int64_t lanes) const;
  double unpack_cycles(const Correlation& c, int64_t lanes) const;

 private:
  double line_cycles(const View& view, int64_t step, int64_t count, int64_t lanes) const;
};

// One worker's patch memory.
class Patch {
 public:
  // `memory` is one-dimensional, with room for the most channels packed and one more vector.
  Patch(const Correlation& c, const PatchLayout& layout, View memory)
      : c_(c), layout_(layout), memory_(memory) {}

  void pack(const Block& block, Range groups, Range channels);

 private:
  void clear_padding(const Block& block);

  const Correlation& c_;
  const PatchLayout& layout_;
  View memory_;
  bool cleared_ = false;
  std::array<Range, 3> last_{};
};

}  // namespace cliffless::convolution
