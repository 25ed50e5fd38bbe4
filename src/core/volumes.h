// Sizes and lays out the tiles of a batch of volumes: batch, channel, depth, height and width.
#pragma once

#include <array>
#include <utility>

#include "core/layout.h"
#include "core/tiling.h"

namespace cliffless::volumes {

inline constexpr int kChannel = 1, kDepth = 2, kHeight = 3, kWidth = 4;

using Order = std::array<int, 4>;  // of one volume's dimensions in memory, innermost first
inline constexpr Order kPlanar{kWidth, kHeight, kDepth, kChannel};
inline constexpr Order kInterleaved{kChannel, kWidth, kHeight, kDepth};

inline bool is_interleaved(const View& view) { return fastest_dim(view) == kChannel; }

// A dense view of `data` with the sizes of `shape`, which is one volume.
inline View laid_out(const View& shape, const Order& order, void* data, DType dtype) {
  View view{data, dtype, shape.rank, shape.size};
  int64_t stride = 1;
  for (const int dim : order) view.stride[dim] = std::exchange(stride, stride * view.size[dim]);
  return view;
}

inline View cut(View view, const Box& box) {
  for (int dim = 0; dim <= kWidth; ++dim) view = view.sliced(dim, box[dim].first, box[dim].count);
  return view;
}

// Halves the height or the width until bytes() is at most `most`, keeping the tile about `aspect`
// times as wide as it is high. Then takes in more channels until it is at least `least`.
template <class Bytes>
void fit(Tiling& tiling, const Bytes& bytes, int64_t least, int64_t most, int64_t aspect) {
  auto& [rank, whole, tile] = tiling;
  while (bytes() > most && tile[kHeight] * tile[kWidth] > 1) {
    int64_t& side =
        tile[tile[kWidth] > aspect * tile[kHeight] || tile[kHeight] == 1 ? kWidth : kHeight];
    side = ceil_div(side, 2);
  }
  while (bytes() < least && tile[kChannel] < whole[kChannel])
    tile[kChannel] = std::min(2 * tile[kChannel], whole[kChannel]);
}

}  // namespace cliffless::volumes
