// The two passes that batch norm and its gradient are made of, over tiles that fit L1.
#pragma once

#include <array>
#include <cstdint>

#include "core/integer.h"
#include "core/layout.h"

namespace cliffless::normalization {

inline constexpr int64_t kTileElements = 4096;
inline constexpr int64_t kMaxBlockChannels = 256;

// How up to three views of one shape are cut into two-dimensional tiles. Vectors run along a tile's
// columns. A view that is not contiguous there is staged, one tile at a time.
struct Sweep {
  static constexpr int kY = 0, kX = 1, kG = 2;

  // `g` and `y` may be absent. With `lanes_are_channels`, the columns are a block's channels;
  // otherwise a tile lies within one channel.
  Sweep(const View& x, const View& g, const View& y, bool lanes_are_channels);

  int64_t tiles() const { return cols.pieces() * rows.pieces() * nest.iterations(across ? 1 : 2); }

  std::array<View, 3> views;
  bool across;
  LoopNest<3> nest;
  Split cols;  // a single piece if `across`
  Split rows;
  std::array<int64_t, 3> col_stride{};
  std::array<int64_t, 3> row_stride{};
  bool streaming = false;
};

// What the passes read and write for one channel. `center` is a value of the compute dtype.
struct Channel {
  double center;
  double scale;
  double offset;
  double gain;
};

struct Sums {
  double first;
  double second;
};

// With d = x - center, and g standing for d if it is absent: sums[i] = (sum of g, sum of g * d) for
// channel block.first + i over `tiles`. `channels` also starts at the block.
void reduce(const Sweep& sweep, Range block, Range tiles, const Channel* channels, Sums* sums);

// y = (x - center) * scale + offset, plus g * gain if g is present.
void apply(const Sweep& sweep, Range block, Range tiles, const Channel* channels);

}  // namespace cliffless::normalization
