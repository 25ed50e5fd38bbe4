#include <algorithm>
#include <cmath>

#include "core/element.h"
#include "ops/affine_grid/problem.h"
#include "ops/grid_sample/algorithms.h"
#include "ops/grid_sample/problem.h"

namespace cliffless::sampling {
namespace {

struct Tap {
  double position;  // a whole number; it may be outside, or NaN
  double weight;
};

double padded(const GridSampleProblem& p, double x, double size) {
  if (p.padding == Padding::kZeros) return x;
  if (p.padding == Padding::kReflection) {
    const double low = p.align_corners ? 0 : -0.5;
    const double period = 2 * (p.align_corners ? size - 1 : size);
    const double folded = std::fmod(std::fabs(x - low), period);
    x = low + std::min(folded, period - folded);
  }
  return x > 0 ? std::min(x, size - 1) : 0;  // NaN goes to 0, as in PyTorch
}

double cubic(double distance) {
  const double d = std::fabs(distance);
  return d <= 1 ? ((kCubicA + 2) * d - (kCubicA + 3)) * d * d + 1
                : kCubicA * (((d - 5) * d + 8) * d - 4);
}

Tap tap_at(const GridSampleProblem& p, double coordinate, int64_t extent, int index) {
  const auto size = static_cast<double>(extent);
  const double x =
      p.align_corners ? (coordinate + 1) * (size - 1) / 2 : (coordinate + 1) * size / 2 - 0.5;
  if (p.interpolation == Interpolation::kBicubic) {
    return {padded(p, std::floor(x) + index - 1, size), cubic(x - std::floor(x) - (index - 1))};
  }
  const double inside = padded(p, x, size);
  if (p.interpolation == Interpolation::kNearest) return {std::nearbyint(inside), 1};
  const double fraction = inside - std::floor(inside);
  return {std::floor(inside) + index, index == 0 ? 1 - fraction : fraction};
}

// Coordinate `axis` (0 is x) of an output point.
double coordinate(const GridSampleProblem& p, int64_t n, int64_t row, int64_t col, int axis) {
  if (p.grid.present()) {
    const Extents& s = p.grid.stride;
    return read(p.grid, n * s[0] + row * s[1] + col * s[2] + axis * s[3]);
  }
  const auto theta = [&](int j) {
    return read(p.theta, n * p.theta.stride[0] + axis * p.theta.stride[1] + j * p.theta.stride[2]);
  };
  return theta(0) * affine::base_coordinate<double>(col, p.output.size[3], p.align_corners) +
         theta(1) * affine::base_coordinate<double>(row, p.output.size[2], p.align_corners) +
         theta(2);
}

}  // namespace

void reference(const GridSampleProblem& p) {
  const Extents& out = p.output.size;
  const int taps = taps_of(p.interpolation);
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const int64_t col = i % out[3];
    const int64_t row = i / out[3] % out[2];
    const int64_t channel = i / (out[3] * out[2]) % out[1];
    const int64_t n = i / (out[3] * out[2] * out[1]);
    double sum = 0;
    for (int t = 0; t < taps * taps; ++t) {
      int64_t offset = n * p.input.stride[0] + channel * p.input.stride[1];
      double weight = 1;
      bool inside = true;
      for (int axis = 0; axis < 2; ++axis) {
        const int64_t size = p.input.size[3 - axis];
        const Tap tap =
            tap_at(p, coordinate(p, n, row, col, axis), size, axis == 0 ? t % taps : t / taps);
        weight *= tap.weight;
        inside = inside && tap.position >= 0 && tap.position < static_cast<double>(size);
        if (inside) offset += static_cast<int64_t>(tap.position) * p.input.stride[3 - axis];
      }
      sum += weight * (inside ? read(p.input, offset) : 0);
    }
    write(p.output, i, sum);
  }
}

}  // namespace cliffless::sampling
