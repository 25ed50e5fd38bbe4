#pragma once

#include <array>

#include "cliffless/view.h"
#include "core/integer.h"

namespace cliffless {

using Box = std::array<Range, kMaxRank>;

// Cuts a shape into tiles, which are numbered in row-major order.
struct Tiling {
  int rank = 0;
  Extents whole{}, tile{};

  int64_t count() const {
    int64_t tiles = 1;
    for (int dim = 0; dim < rank; ++dim) tiles *= ceil_div(whole[dim], tile[dim]);
    return tiles;
  }

  Box operator[](int64_t index) const {
    Box box;
    for (int dim = rank - 1; dim >= 0; --dim) box[dim] = Split{whole[dim], tile[dim]}.take(index);
    return box;
  }
};

}  // namespace cliffless
