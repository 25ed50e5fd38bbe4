#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/conv/winograd_transform.h"

namespace cliffless::convolution {

// Every output of a tile carries rounding errors in proportion to the tile's mean size. That harms
// a pixel which is far smaller in all of its channels, as beside a fill value or in a hole of
// zeros.
template <class T>
class RangeCheck {
 public:
  using Pixels = std::array<int, 2>;  // rows and columns
  struct Kernels {
    T (*total)(Grid<const T> tile, Pixels pixels, int64_t count);
    bool (*reaches)(Grid<const T> tile, Pixels pixels, int64_t count, T least);
  };

  // The tiles have that many points along a side. After their channels come zeros, up to a whole
  // vector.
  RangeCheck(int points, int64_t channels);

  // The sum of absolute values.
  T total(Grid<const T> tile, Pixels pixels) const { return kernels_.total(tile, pixels, count_); }
  // Whether no pixel is harmed in a tile with that total.
  bool passes(Grid<const T> tile, Pixels pixels, T total) const {
    const T least = total * share_ / static_cast<T>(std::max(pixels[0] * pixels[1], 1));
    return kernels_.reaches(tile, pixels, count_, least);
  }

 private:
  Kernels kernels_;
  int64_t count_;  // of lanes
  T share_;        // of a pixel's mean total that its largest channel must reach
};

}  // namespace cliffless::convolution
