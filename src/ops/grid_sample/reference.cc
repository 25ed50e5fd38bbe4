#include <algorithm>
#include <cmath>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "ops/affine_grid/problem.h"
#include "ops/grid_sample/problem.h"

namespace cliffless::sampling {
namespace {

// A value, and how fast it changes with the coordinate or position that it was computed from.
struct Sloped {
  double value;
  double slope;
};

struct Tap {
  double position;  // a whole number; it may be outside, or NaN
  Sloped weight;
};

Sloped padded(const GridSampleProblem& p, double x, double size) {
  double slope = 1;
  if (p.padding == Padding::kZeros) return {x, slope};
  if (p.padding == Padding::kReflection) {
    const double low = p.align_corners ? 0 : -0.5;
    const double period = 2 * (p.align_corners ? size - 1 : size);
    const double folded = std::fmod(std::fabs(x - low), period);
    if ((x < low) != (2 * folded > period)) slope = -1;
    x = low + std::min(folded, period - folded);
  }
  if (x > 0 && x < size - 1) return {x, slope};
  return {x > 0 ? size - 1 : 0, 0};  // NaN goes to 0, as in PyTorch
}

// `side` is the sign of the distance from the tap, which is in the outer pair if `far`.
Sloped cubic(double d, double side, bool far) {
  if (far) return {kCubicA * (((d - 5) * d + 8) * d - 4), side * kCubicA * ((3 * d - 10) * d + 8)};
  return {((kCubicA + 2) * d - (kCubicA + 3)) * d * d + 1,
          side * (3 * (kCubicA + 2) * d - 2 * (kCubicA + 3)) * d};
}

Tap tap_at(const GridSampleProblem& p, double coordinate, int64_t extent, int index) {
  const auto size = static_cast<double>(extent);
  const double scale = (p.align_corners ? size - 1 : size) / 2;
  double x = (coordinate + 1) * scale - (p.align_corners ? 0 : 0.5);
  if (axes_of(p) == 3 && (p.padding == Padding::kBorder ? std::isnan(x) : !std::isfinite(x))) {
    x = p.padding == Padding::kZeros ? size + 1 : size - 1;
  }
  if (p.interpolation == Interpolation::kBicubic) {
    const double distance = std::fabs(x - std::floor(x) - (index - 1));
    return {padded(p, std::floor(x) + index - 1, size).value,
            cubic(distance, index < 2 ? scale : -scale, index % 3 == 0)};
  }
  const auto [inside, slope] = padded(p, x, size);
  if (p.interpolation == Interpolation::kNearest) return {std::nearbyint(inside), {1, 0}};
  const double fraction = inside - std::floor(inside);
  return {std::floor(inside) + index,
          index == 0 ? Sloped{1 - fraction, -slope * scale} : Sloped{fraction, slope * scale}};
}

// Coordinate `axis` (0 is x) of an output point.
double coordinate(const GridSampleProblem& p, int64_t n, int64_t point, int axis) {
  if (p.grid.present())
    return read(p.grid, offset_of(p.grid, (n * points_of(p) + point) * axes_of(p) + axis));
  const auto theta = [&](int j) { return read(p.theta, offset_of(p.theta, n * 6 + axis * 3 + j)); };
  const int64_t width = p.output.size[3];
  return theta(0) * affine::base_coordinate<double>(point % width, width, p.align_corners) +
         theta(1) *
             affine::base_coordinate<double>(point / width, p.output.size[2], p.align_corners) +
         theta(2);
}

struct Term {
  int64_t input;  // in row-major order; -1 outside
  double value;
  double weight;
  std::array<double, 3> slope;
};

// Tap `index` of an output, which counts in row-major order.
Term term_of(const GridSampleProblem& p, int64_t output, int index) {
  const int taps = taps_of(p.interpolation);
  const int64_t plane = output / points_of(p);
  Term term{0, 0, 1, {1, 1, 1}};
  int64_t pixels = 1;
  bool inside = true;
  for (int axis = 0; axis < axes_of(p); ++axis, index /= taps) {
    const int64_t size = p.input.size[p.input.rank - 1 - axis];
    const Tap tap = tap_at(p, coordinate(p, plane / p.input.size[1], output % points_of(p), axis),
                           size, index % taps);
    term.weight *= tap.weight.value;
    for (int a = 0; a < 3; ++a) term.slope[a] *= a == axis ? tap.weight.slope : tap.weight.value;
    inside = inside && tap.position >= 0 && tap.position < static_cast<double>(size);
    if (inside) term.input += static_cast<int64_t>(tap.position) * pixels;
    pixels *= size;
  }
  term.input = inside ? plane * pixels + term.input : -1;
  if (inside) term.value = read(p.input, offset_of(p.input, term.input));
  return term;
}

}  // namespace

Terms exact(const GridSampleProblem& p, int /*output*/, int64_t place) {
  Terms terms;
  for (int t = 0; t < footprint_of(p); ++t) {
    const Term term = term_of(p, place, t);
    terms += term.weight * term.value;
  }
  return terms;
}

Terms exact_backward(const GridSampleBackwardProblem& problem, int output, int64_t place) {
  const GridSampleProblem& p = problem.forward;
  const int64_t points = points_of(p), channels = p.input.size[1];
  // An input element takes from every point of its plane, and a coordinate from every channel.
  const bool of_input = output == 0;
  const int64_t point = place / axes_of(p);
  const int64_t first = of_input ? place / plane_of(p.input) * points
                                 : point / points * channels * points + point % points;
  Terms terms;
  if (!of_input && p.interpolation == Interpolation::kNearest) return terms;
  for (int64_t k = 0; k < (of_input ? points : channels); ++k) {
    const int64_t i = first + k * (of_input ? 1 : points);
    const double gradient = read(p.output, offset_of(p.output, i));
    for (int t = 0; t < footprint_of(p); ++t) {
      const Term term = term_of(p, i, t);
      if (!of_input) terms += term.slope[place % axes_of(p)] * term.value * gradient;
      if (of_input && term.input == place) terms += term.weight * gradient;
    }
  }
  return terms;
}

void reference(const GridSampleProblem& p) {
  for (int64_t i = 0; i < p.output.elements(); ++i) write(p.output, i, exact(p, 0, i).sum);
}

void reference_backward(const GridSampleBackwardProblem& problem) {
  const GridSampleProblem& p = problem.forward;
  std::vector<double> of_input(p.input.elements()), of_grid(p.grid.elements());
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const double gradient = read(p.output, offset_of(p.output, i));
    const int64_t point = i / (points_of(p) * p.input.size[1]) * points_of(p) + i % points_of(p);
    for (int t = 0; t < footprint_of(p); ++t) {
      const Term term = term_of(p, i, t);
      if (term.input >= 0) of_input[term.input] += term.weight * gradient;
      for (int a = 0; a < axes_of(p) && p.interpolation != Interpolation::kNearest; ++a) {
        of_grid[point * axes_of(p) + a] += term.slope[a] * term.value * gradient;
      }
    }
  }
  for (const auto& [view, sums] :
       {std::pair(&problem.grad_input, &of_input), {&problem.grad_grid, &of_grid}}) {
    for (int64_t i = 0; view->present() && i < view->elements(); ++i) write(*view, i, (*sums)[i]);
  }
}

}  // namespace cliffless::sampling
