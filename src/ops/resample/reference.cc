// The plain definitions of resizing and average pooling. They share no table with the kernels.
#include <algorithm>
#include <cmath>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "ops/resample/problem.h"

namespace cliffless::resampling {
namespace {

// Along one axis. The same index may come more than once.
struct Tap {
  int64_t index;
  double weight;
};
using Taps = std::vector<Tap>;

Taps taps_of(const AvgPoolProblem& p, int axis, int64_t output) {
  const int64_t inputs = p.input.size[axis + 2], outputs = p.output.size[axis + 2];
  const int64_t padding = p.window.padding[axis];
  Taps taps;
  int64_t counted = 0;
  const auto take = [&](int64_t i) {
    const bool inside = i >= 0 && i < inputs;
    if (inside) taps.push_back({i, 1});
    if (inside || (p.count_include_pad && i < inputs + padding)) ++counted;
  };
  if (p.adaptive) {
    // The inputs that overlap the output's share of the axis.
    for (int64_t i = output * inputs / outputs; i * outputs < (output + 1) * inputs; ++i) take(i);
  } else {
    for (int64_t k = 0; k < p.window.size[axis]; ++k)
      take(output * p.window.stride[axis] + k - padding);
  }
  const int64_t divisor = p.divisor == 0 ? counted : axis == 0 ? p.divisor : 1;
  for (Tap& tap : taps) tap.weight /= real(divisor);
  return taps;
}

// The triangle, or Keys's cubic convolution kernel.
double kernel_at(const ResizeProblem& p, double distance) {
  const double d = std::abs(distance), a = p.antialias ? -0.5 : -0.75;
  if (p.mode == ResizeMode::kLinear) return std::max(1 - d, 0.0);
  if (d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  return d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a : 0;
}

// Positions are rounded to P, as PyTorch's are. Weights are not.
template <class P>
Taps interpolating_taps(const ResizeProblem& p, int axis, int64_t output) {
  const int64_t inputs = p.input.size[axis + 2];
  const int64_t radius = p.mode == ResizeMode::kCubic ? 2 : 1;
  const P step = step_along<P>(p, axis), index = static_cast<P>(output);
  Taps taps;
  if (!p.antialias) {
    double x = p.align_corners ? step * index : std::fma(step, index + P{0.5}, P{-0.5});
    if (p.mode == ResizeMode::kLinear) x = std::max(x, 0.0);
    const double below = std::min<double>(std::floor(static_cast<float>(x)), real(inputs - 1));
    const double fraction = std::clamp(x - below, 0.0, 1.0);
    for (int64_t j = 1 - radius; j <= radius; ++j) {
      taps.push_back({std::clamp<int64_t>(static_cast<int64_t>(below) + j, 0, inputs - 1),
                      kernel_at(p, real(j) - fraction)});
    }
    return taps;
  }
  const P width = std::max(step, P{1}), center = static_cast<P>(step * (real(output) + 0.5));
  const P reach = static_cast<P>(radius) * width;
  double total = 0;
  const auto end = std::min<int64_t>(std::llround(center + reach), inputs);
  for (auto i = std::max<int64_t>(std::llround(center - reach), 0); i < end; ++i) {
    taps.push_back({i, kernel_at(p, (real(i) + 0.5 - center) / width)});
    total += taps.back().weight;
  }
  for (Tap& tap : taps) tap.weight /= total != 0 ? total : 1;
  return taps;
}

Taps taps_of(const ResizeProblem& p, int axis, int64_t output) {
  if (p.input.size[axis + 2] == p.output.size[axis + 2]) return {{output, 1}};
  if (p.mode <= ResizeMode::kNearestExact) return {{nearest_input(p, axis, output), 1}};
  const bool in_double = p.input.dtype == DType::kFloat64 || p.input.dtype == DType::kUInt8;
  return in_double ? interpolating_taps<double>(p, axis, output)
                   : interpolating_taps<float>(p, axis, output);
}

// uint8's weights are 16-bit numbers, with as many fraction bits as the largest weight of the axis
// allows. Taps that repeat an edge are joined first, and their partial sums count as weights.
void to_fixed_point(std::vector<Taps>& table) {
  double largest = 0;
  for (Taps& taps : table) {
    Taps joined;
    for (const auto [index, weight] : taps) {
      if (joined.empty() || joined.back().index != index) joined.push_back({index, 0});
      largest = std::max(largest, joined.back().weight += weight);
    }
    taps = joined;
  }
  int bits = 0;
  while (bits < 22 && std::round(std::ldexp(largest, bits + 1)) < 0x1p15) ++bits;
  for (Taps& taps : table) {
    for (Tap& tap : taps) tap.weight = std::ldexp(std::round(std::ldexp(tap.weight, bits)), -bits);
  }
}

class Definition {
 public:
  template <class Problem>
  Definition(const Problem& p, bool backward)
      : from_(backward ? p.output : p.input), to_(backward ? p.input : p.output) {
    for (int axis = 0; axis < to_.rank - 2; ++axis) {
      std::vector<Taps>& table = tables_[axis];
      table.resize(to_.size[axis + 2]);
      for (int64_t output = 0; output < p.output.size[axis + 2]; ++output) {
        for (const auto [input, weight] : taps_of(p, axis, output))
          table[backward ? input : output].push_back({backward ? output : input, weight});
      }
      if (to_.dtype == DType::kUInt8) to_fixed_point(table);
    }
  }

  Terms at(int64_t place) const {
    Extents index{};
    for (int dim = to_.rank - 1; dim >= 0; place /= to_.size[dim--])
      index[dim] = place % to_.size[dim];
    return sum_from(2, index, index[0] * from_.stride[0] + index[1] * from_.stride[1]);
  }

 private:
  // uint8 goes through the axes from last to first, and is rounded and clamped after each.
  Terms sum_from(int dim, const Extents& index, int64_t offset) const {
    if (dim == to_.rank || dim > 4) return Terms::of(read(from_, offset));
    Terms terms;
    for (const auto [source, weight] : tables_[dim - 2][index[dim]]) {
      const Terms inner = sum_from(dim + 1, index, offset + source * from_.stride[dim]) * weight;
      terms.sum += inner.sum;
      terms.squares += inner.squares;
    }
    if (to_.dtype == DType::kUInt8) terms.sum = std::clamp(std::floor(terms.sum + 0.5), 0.0, 255.0);
    return terms;
  }

  View from_, to_;
  std::array<std::vector<Taps>, 3> tables_;  // for each index of the result
};

}  // namespace

template <class Problem, bool kBackward>
Terms Reference<Problem, kBackward>::exact(const Problem& problem, int /*output*/, int64_t place) {
  return Definition(problem, kBackward).at(place);
}

template <class Problem, bool kBackward>
void Reference<Problem, kBackward>::run(const Problem& problem) {
  const Definition definition(problem, kBackward);
  const View& to = kBackward ? problem.input : problem.output;
  for (int64_t i = 0; i < to.elements(); ++i) write(to, offset_of(to, i), definition.at(i).sum);
}

template struct Reference<ResizeProblem, false>;
template struct Reference<ResizeProblem, true>;
template struct Reference<AvgPoolProblem, false>;
template struct Reference<AvgPoolProblem, true>;

}  // namespace cliffless::resampling
