#pragma once

#include <cmath>

#include "core/element.h"
#include "ops/common.h"

namespace cliffless::roi {

Refusal invalid(const RoiAlignProblem& problem);
void describe(const RoiAlignProblem& problem, Key& key);

// Throws Error, which names the first box that cannot be sampled. The problem is valid.
void check_boxes(const RoiAlignProblem& problem);

inline double box_value(const RoiAlignProblem& p, int64_t box, int column) {
  return read(p.boxes, box * p.boxes.stride[0] + column * p.boxes.stride[1]);
}

// Where a box is sampled along the height (axis 0) or the width. The arithmetic is in T, since its
// rounding decides the number of samples.
template <class T>
struct Samples {
  Samples(const RoiAlignProblem& p, int64_t box, int axis) : size(p.input.size[axis + 2]) {
    const auto corner = [&](int column) {
      return static_cast<T>(box_value(p, box, column)) * static_cast<T>(p.spatial_scale) -
             static_cast<T>(p.aligned ? 0.5 : 0);
    };
    start = corner(2 - axis);
    length = corner(4 - axis) - start;
    if (!p.aligned && length < 1) length = 1;
    bin = length / static_cast<T>(p.output.size[axis + 2]);
    count = p.sampling_ratio > 0 ? static_cast<T>(p.sampling_ratio) : std::ceil(bin);
  }

  struct Point {
    int64_t low, high;  // the two pixels around it
    T fraction;
  };
  // False for a sample more than a pixel outside, which counts as zero.
  bool locate(int64_t which_bin, int64_t sample, Point& point) const {
    const T position =
        start + static_cast<T>(which_bin) * bin + (static_cast<T>(sample) + T{0.5}) * bin / count;
    if (!(position >= -1 && position <= static_cast<T>(size))) return false;
    point.low = std::min(static_cast<int64_t>(std::max(position, T{0})), size - 1);
    point.high = std::min(point.low + 1, size - 1);
    point.fraction =
        point.low == point.high ? 0 : std::max(position, T{0}) - static_cast<T>(point.low);
    return true;
  }

  int64_t size;
  T start, length, bin;
  T count;  // per bin; not positive for an empty box
};

Algorithm<RoiAlignProblem> channels();
Algorithm<RoiAlignProblem> channels_backward();
gpu::Method<RoiAlignProblem> on_gpu();
gpu::Method<RoiAlignProblem> backward_on_gpu();
Terms exact(const RoiAlignProblem& problem, int output, int64_t place);
Terms exact_backward(const RoiAlignProblem& problem, int output, int64_t place);
void reference(const RoiAlignProblem& problem);
void reference_backward(const RoiAlignProblem& problem);

}  // namespace cliffless::roi
