// How Winograd's algorithm cuts a convolution into tiles, and the transformed inputs of a block of
// them. Height and width are transformed; taps along the depth count as further channels.
#pragma once

#include <array>
#include <vector>

#include "ops/conv/window.h"
#include "ops/conv/winograd_transform.h"
#include "select/op.h"
#include "simd/ahead.h"

namespace cliffless::convolution {

constexpr const char* winograd_name(int points) {
  return points == 4 ? "winograd_4x4" : points == 6 ? "winograd_6x6" : "winograd_8x8";
}

Refusal refuse_winograd(const Correlation& c, int points);

// A tile of a dilated convolution takes every d-th pixel, so d by d tiles interleave in one cell.
// Blocks consist of whole cells, and span the batch.
class CellGrid {
 public:
  CellGrid(const Correlation& c, int points);

  const std::array<Filtering, 2>& axes() const { return axes_; }
  int64_t points() const { return int64_t{axes_[0].points} * axes_[1].points; }

  // Blocks of cells, with about `tiles` tiles.
  Blocks blocks(int64_t tiles) const;
  // The outputs that those cells compute, and the part of them that exists.
  Block padded(const Block& cells) const;
  Block clipped(const Block& cells) const;

  int64_t tiles_per_slice(const Block& cells) const {
    return cells.spatial[1].count * cells.spatial[2].count * spread_[0] * spread_[1];
  }
  int64_t tiles(const Block& cells) const {
    return cells.batch.count * cells.spatial[0].count * tiles_per_slice(cells);
  }
  int64_t tiles() const {
    return tiles({{0, c_->batch()}, {{{0, cells_[0]}, {0, cells_[1]}, {0, cells_[2]}}}});
  }

  // The offset of each tile's corner in `pixels`, which has a Correlation's dimensions.
  void list_corners(const Block& cells, int64_t slices, const View& pixels,
                    std::vector<int64_t>& offsets) const;
  // The tile at `corner`.
  template <class T>
  Grid<T> grid(T* corner, const View& pixels) const {
    return {corner, spread_[0] * pixels.stride[kHeight], spread_[1] * pixels.stride[kWidth]};
  }

  // How many rows and columns of the tile at `corner` lie within the sizes of `existing`. `pixels`
  // has no gaps between rows.
  std::array<int, 2> outputs_inside(int64_t corner, const View& pixels, const View& existing) const;

  // One core's time to transform `channels` channels of one tile.
  double transform_seconds(int64_t channels) const;

 private:
  const Correlation* c_;
  std::array<Filtering, 2> axes_;
  std::array<int64_t, 2> spread_;
  std::array<int64_t, 3> cells_;
};

// The last point of an axis feeds only a tile's last output, so a tile that hangs over the edge can
// do without it: a 7x7 map takes 121 products for 144. This orders a block's tiles so that those
// that need a point are adjacent.
class TileOrder {
 public:
  void set(const CellGrid& tiling, const Block& cells);

  // Reorders a list that has an entry for each tile.
  void apply(const std::vector<int64_t>& from, std::vector<int64_t>& to) const;
  Range needing(bool last_row, bool last_col) const {
    const int64_t first = last_col ? ends_[0] : 0;
    return {first, ends_[last_row ? 1 : last_col ? 2 : 3] - first};
  }

 private:
  std::vector<int64_t> order_;
  // Of the tiles that hang over the right edge, over none, over the bottom, and over both.
  std::array<int64_t, 4> ends_{};
};

// The window through which up to `channels` channels of a block pass, some at a time.
WindowLayout tile_window(const View& source, const std::array<Axis, 3>& axes, const Block& padded,
                         int64_t channels);

// One worker's transformed inputs: for each point, a matrix of tiles by channels.
template <class T>
class InputTiles {
 public:
  // For blocks up to `largest`, and up to `channels` channels.
  InputTiles(const CellGrid& tiling, const WindowLayout& layout, const Block& largest,
             int64_t channels);

  void transform(const Block& cells, int64_t group, Range channels);

  const T* point(int64_t number) const { return values_.data() + number * point_pitch_; }
  // Offsets from there: of each tile, and of each channel and tap along the depth.
  const std::vector<int64_t>& tiles() const { return tiles_; }
  const std::vector<int64_t>& terms() const { return terms_; }
  // The memory of a range of channels at one point.
  Ahead ahead(int64_t number, Range channels) const;

 private:
  const CellGrid& tiling_;
  const WindowLayout& layout_;
  const Transform<T> transform_;
  Window window_;
  // Laid out by slab of channels, tile, point and channel, which is the order they are written in.
  const int64_t slices_, slab_, point_pitch_, tile_pitch_;
  const Workspace<T> values_;
  std::vector<int64_t> corners_, tiles_, terms_;
};

}  // namespace cliffless::convolution
