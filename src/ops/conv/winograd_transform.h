// The three transforms of Winograd's minimal filtering. Along one axis, a correlation of `taps`
// taps gives points + 1 - taps outputs from `points` inputs with `points` multiplications:
//
//   outputs = output transform of (input transform of inputs * filter transform of taps)
#pragma once

#include <array>
#include <cstdint>

namespace cliffless::convolution {

// Vectors of channels on a two-dimensional grid. The steps count elements.
template <class T>
struct Grid {
  T* data;
  int64_t row;
  int64_t col;
};

enum class Stage { kInput, kFilter, kOutput };

// One axis; a single point stands for an axis that is left as it is.
struct Filtering {
  int points = 1;
  int taps = 1;

  int outputs() const { return points + 1 - taps; }
  // The point whose value reaches every output with weight 1. A bias is added there.
  int unit_point() const { return points == 1 ? 0 : 1; }
};

template <class T>
class Transform {
 public:
  struct Pass;
  using Kernel = T (*)(const Pass&);

  // At least one axis has 4, 6 or 8 points, and from 2 to points - 1 taps.
  Transform(Stage stage, const std::array<Filtering, 2>& axes);

  // Transforms `count` channels, in whole vectors. The output stage returns the sum of the results'
  // absolute values.
  T operator()(Grid<const T> from, Grid<T> to, int64_t count) const;

 private:
  std::array<Kernel, 2> kernels_{};
  int from_cols_;
  int to_rows_;
};

// One axis of a transform, on `lines` lines.
template <class T>
struct Transform<T>::Pass {
  const T* from;
  int64_t from_point, from_line;
  T* to;
  int64_t to_point, to_line;
  int64_t lines;
  int64_t count;
};

}  // namespace cliffless::convolution
