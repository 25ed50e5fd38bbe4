#include "ops/conv/winograd_tiles.h"

#include <algorithm>

#include "core/element.h"
#include "engines/multiply/product.h"
#include "simd/machine.h"

namespace cliffless::convolution {

Refusal refuse_winograd(const Correlation& c, int points) {
  for (int i = 1; i < 3; ++i) {
    const Axis& axis = c.axes[i];
    if (axis.stride > 1) return "the stride is not 1";
    if (axis.taps >= points) return "the kernel is too large for this tile";
    if (axis.taps > 1 && axis.dilation > 8) return "the dilation is more than 8";
  }
  if (c.axes[1].taps * c.axes[2].taps == 1) return "the kernel has one tap in height and width";
  if (c.axes[0].taps > 16) return "the kernel is too deep";
  if (std::min(c.in_channels(), c.out_channels()) < 8) return "a group has fewer than 8 channels";
  return nullptr;
}

CellGrid::CellGrid(const Correlation& c, int points) : c_(&c), cells_{c.axes[0].out} {
  for (int i = 0; i < 2; ++i) {
    const Axis& axis = c.axes[i + 1];
    axes_[i] = {axis.taps > 1 ? points : 1, static_cast<int>(axis.taps)};
    spread_[i] = axis.taps > 1 ? axis.dilation : 1;
    cells_[i + 1] = ceil_div(axis.out, axes_[i].outputs() * spread_[i]);
  }
}

Blocks CellGrid::blocks(int64_t tiles) const {
  int64_t cells = std::max<int64_t>(tiles / (spread_[0] * spread_[1]), 1);
  // To the nearest number of whole rows.
  if (3 * cells >= 2 * cells_[2]) cells = (cells + cells_[2] / 2) / cells_[2] * cells_[2];
  return Blocks::of(c_->batch(), cells_, cells);
}

Block CellGrid::padded(const Block& cells) const {
  Block block = cells;
  for (int i = 0; i < 2; ++i) {
    block.spatial[i + 1].first *= axes_[i].outputs() * spread_[i];
    block.spatial[i + 1].count *= axes_[i].outputs() * spread_[i];
  }
  return block;
}

Block CellGrid::clipped(const Block& cells) const {
  Block block = padded(cells);
  for (int i = 1; i < 3; ++i) {
    Range& range = block.spatial[i];
    range.count = std::min(range.count, c_->axes[i].out - range.first);
  }
  return block;
}

void CellGrid::list_corners(const Block& cells, int64_t slices, const View& pixels,
                            std::vector<int64_t>& offsets) const {
  View corners{nullptr,
               pixels.dtype,
               6,
               {cells.batch.count, slices},
               {pixels.stride[kBatch], pixels.stride[kDepth]}};
  for (int i = 0; i < 2; ++i) {
    const int64_t step = pixels.stride[kHeight + i];
    corners.size[2 + 2 * i] = cells.spatial[i + 1].count;
    corners.stride[2 + 2 * i] = axes_[i].outputs() * spread_[i] * step;
    corners.size[3 + 2 * i] = spread_[i];
    corners.stride[3 + 2 * i] = step;
  }
  list_offsets(corners, offsets);
}

std::array<int, 2> CellGrid::outputs_inside(int64_t corner, const View& pixels,
                                            const View& existing) const {
  std::array<int, 2> counts{};
  for (int i = 0; i < 2; ++i) {
    const int dim = kHeight + i;
    const int64_t first = corner / pixels.stride[dim] % pixels.size[dim];
    counts[i] = static_cast<int>(std::clamp<int64_t>(
        ceil_div(existing.size[dim] - first, spread_[i]), 0, axes_[i].outputs()));
  }
  return counts;
}

double CellGrid::transform_seconds(int64_t channels) const {
  const double passes = axes_[0].points > 1 && axes_[1].points > 1 ? 2 : 1.3;
  const double vectors = real(ceil_div(channels, machine().lanes(c_->input.dtype)));
  return passes * (vectors * real(points()) * 1.8 + 25) * kCycle;
}

void TileOrder::set(const CellGrid& tiling, const Block& cells) {
  const Block existing = tiling.clipped(cells);
  std::array<std::vector<int64_t>, 2> over;
  for (int i = 0; i < 2; ++i) {
    View coordinate{};
    coordinate.stride[kHeight + i] = 1;
    tiling.list_corners(cells, cells.spatial[0].count, coordinate, over[i]);
    const Grid<char> step = tiling.grid<char>(nullptr, coordinate);
    const int64_t last = (tiling.axes()[i].outputs() - 1) * (step.row + step.col);
    for (int64_t& corner : over[i]) corner = corner + last >= existing.spatial[i + 1].count ? 1 : 0;
  }
  order_.clear();
  for (int kind = 0; kind < 4; ++kind) {
    for (int64_t tile = 0; tile < std::ssize(over[0]); ++tile) {
      if (over[0][tile] == kind / 2 && over[1][tile] == (kind % 3 == 0 ? 1 : 0))
        order_.push_back(tile);
    }
    ends_[kind] = std::ssize(order_);
  }
}

void TileOrder::apply(const std::vector<int64_t>& from, std::vector<int64_t>& to) const {
  to.resize(order_.size());
  for (size_t i = 0; i < order_.size(); ++i) to[i] = from[order_[i]];
}

WindowLayout tile_window(const View& source, const std::array<Axis, 3>& axes, const Block& padded,
                         int64_t channels) {
  const DType dtype = compute_dtype(source.dtype);
  const int64_t lanes = machine().lanes(dtype);
  const auto with = [&](int64_t count) {
    return WindowLayout(source, axes, WindowOrder::kChannelsLast, padded, 1, count);
  };
  const int64_t vectors = machine().l2_bytes / 4 / size_of(dtype) / with(lanes).elements;
  return with(Split::even(channels, std::max<int64_t>(vectors, 1) * lanes, lanes).step);
}

template <class T>
InputTiles<T>::InputTiles(const CellGrid& tiling, const WindowLayout& layout, const Block& largest,
                          int64_t channels)
    : tiling_(tiling),
      layout_(layout),
      transform_(Stage::kInput, tiling.axes()),
      window_(layout),
      slices_(layout.spans[0].extent),
      slab_(layout.shape.size[kChannel]),
      point_pitch_(round_up(slab_, machine().lanes(kDTypeOf<T>))),
      tile_pitch_(spread_pitch(tiling.points() * point_pitch_, kDTypeOf<T>)),
      values_(ceil_div(channels, slab_) * largest.batch.count * slices_ *
              tiling.tiles_per_slice(largest) * tile_pitch_) {}

template <class T>
void InputTiles<T>::transform(const Block& cells, int64_t group, Range channels) {
  const int64_t lanes = machine().lanes(kDTypeOf<T>);
  tiling_.list_corners(cells, slices_, layout_.shape, corners_);
  const Split slabs{channels.count, slab_};
  const int64_t slab_pitch = std::ssize(corners_) * tile_pitch_;
  for (int64_t i = 0; i < slabs.pieces(); ++i) {
    const auto [first, count] = slabs[i];
    window_.fill(tiling_.padded(cells), {group, 1}, {channels.first + first, count});
    // A step down to zero would swamp the rest of a tile with the rounding error of a large mean.
    window_.repeat_edges(tiling_.padded(cells));
    Grid<T> to{values_.data() + i * slab_pitch, tiling_.axes()[1].points * point_pitch_,
               point_pitch_};
    for (const int64_t corner : corners_) {
      transform_(tiling_.grid(window_.data<T>() + corner, layout_.shape), to,
                 round_up(count, lanes));
      to.data += tile_pitch_;
    }
  }
  const int64_t tiles = tiling_.tiles_per_slice(cells);
  const int64_t slice = tiles * tile_pitch_;
  const WindowLayout::Span& depth = layout_.spans[0];
  list_offsets({nullptr,
                kDTypeOf<T>,
                3,
                {cells.batch.count, cells.spatial[0].count, tiles},
                {slices_ * slice, depth.out_step * slice, tile_pitch_}},
               tiles_);
  const int64_t taps = layout_.axes[0].taps;
  list_offsets({nullptr,
                kDTypeOf<T>,
                3,
                {slabs.pieces(), slab_, taps},
                {slab_pitch, 1, depth.tap_step * slice}},
               terms_);
  terms_.resize(channels.count * taps);
}

template <class T>
Ahead InputTiles<T>::ahead(int64_t number, Range channels) const {
  const int64_t first = channels.first / slab_ * std::ssize(corners_);
  const int64_t end = ceil_div(channels.end(), slab_) * std::ssize(corners_);
  constexpr auto kBytes = static_cast<int64_t>(sizeof(T));
  return {reinterpret_cast<const char*>(point(number) + first * tile_pitch_), tile_pitch_ * kBytes,
          ceil_div(point_pitch_ * kBytes, 64), end - first};
}

template class InputTiles<float>;
template class InputTiles<double>;

}  // namespace cliffless::convolution
