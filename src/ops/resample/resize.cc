// Positions are rounded as stock rounds them, since in float32 their error grows with the image.
#include <cmath>
#include <numeric>

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"
#include "ops/resample/problem.h"

namespace cliffless::resampling {
namespace {

constexpr const char* kModes[] = {"nearest", "nearest_exact", "linear", "cubic", "unknown"};

bool is_nearest(const ResizeProblem& p) { return p.mode <= ResizeMode::kNearestExact; }
int64_t radius_of(const ResizeProblem& p) { return p.mode == ResizeMode::kCubic ? 2 : 1; }

template <class P>
P kernel(const ResizeProblem& p, P distance) {
  const P d = std::abs(distance);
  if (d >= static_cast<P>(radius_of(p))) return 0;
  if (p.mode == ResizeMode::kLinear) return 1 - d;
  const P a = p.antialias ? -0.5 : -0.75;
  return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

// The weights of one output, and the most that any weight has been on the way to its value.
struct Weights {
  std::vector<double> values{1};
  double peak = 0;
};

// Taps past an edge repeat the last input.
template <class P>
int64_t plain_taps(const ResizeProblem& p, int64_t inputs, P step, int64_t output,
                   Weights& weights) {
  const auto index = static_cast<P>(output);
  P position = p.align_corners ? step * index : std::fma(step, index + P{0.5}, P{-0.5});
  if (p.mode == ResizeMode::kLinear) position = std::max(position, P{0});
  const auto below = static_cast<int64_t>(
      std::min<double>(std::floor(static_cast<float>(position)), real(inputs - 1)));
  const int64_t base = std::min(below, inputs - 1);
  const P fraction = std::clamp<P>(position - static_cast<P>(base), 0, 1);
  const int64_t radius = radius_of(p);
  const int64_t first = std::max<int64_t>(base + 1 - radius, 0);
  weights.values.assign(std::min(base + radius + 1, inputs) - first, 0);
  for (int64_t j = 1 - radius; j <= radius; ++j) {
    double& weight = weights.values[std::clamp<int64_t>(base + j, 0, inputs - 1) - first];
    weight += kernel(p, static_cast<P>(j) - fraction);
    weights.peak = std::max(weights.peak, weight);
  }
  return first;
}

// The kernel widens with the step, is cut off at the edges, and is scaled to a sum of 1.
template <class P>
int64_t antialiased_taps(const ResizeProblem& p, int64_t inputs, P step, int64_t output,
                         Weights& weights) {
  const P support = static_cast<P>(radius_of(p)) * std::max(step, P{1});
  const auto squeeze = static_cast<P>(1 / std::max<double>(step, 1));
  const auto center = static_cast<P>(step * (real(output) + 0.5));
  const auto edge = [&](P position) {
    return static_cast<int64_t>(std::clamp(position + 0.5, 0.0, real(inputs)));
  };
  const int64_t first = edge(center - support);
  std::vector<double>& values = weights.values;
  values.resize(edge(center + support) - first);
  for (int64_t j = 0; j < std::ssize(values); ++j) {
    values[j] = kernel(p, static_cast<P>((static_cast<P>(first + j) - center + 0.5) * squeeze));
  }
  if (const double total = std::accumulate(values.begin(), values.end(), 0.0); total != 0) {
    for (double& weight : values) weights.peak = std::max(weights.peak, weight /= total);
  }
  return first;
}

// uint8 is resized with 16-bit fixed-point weights, of as many fraction bits as the peak allows.
void quantize(std::span<double> weights, double peak) {
  double unit = 1;
  while (unit < 0x1p22 && 0.5 + peak * 2 * unit < 0x1p15) unit *= 2;
  for (double& weight : weights)
    weight = std::trunc(weight * unit + std::copysign(0.5, weight)) / unit;
}

// Rounds the weights to P, and moves the last that is not zero so that they add up to 1 in P and in
// their order. An image of ones then stays ones, and a mask within 0 and 1. No weight is negative.
template <class P>
void round_to_unit_sum(std::span<double> weights) {
  for (double& weight : weights) weight = static_cast<P>(weight);
  while (!weights.empty() && weights.back() == 0) weights = weights.first(weights.size() - 1);
  if (weights.empty()) return;
  for (double& last = weights.back();;) {
    P others = 0;
    for (const double weight : weights.first(weights.size() - 1)) others += static_cast<P>(weight);
    if (others + static_cast<P>(last) == 1) return;
    if (others <= 1) {
      last = 1 - others;
      return;
    }
    // The last would turn negative, so the largest makes room.
    double& largest = *std::max_element(weights.begin(), weights.end() - 1);
    largest = static_cast<P>(largest) - (others - 1);
  }
}

template <class P>
Filter filter_in(const ResizeProblem& p, int axis) {
  const int64_t inputs = p.input.size[axis + 2];
  const P step = step_along<P>(p, axis);
  Filter filter(inputs);
  Weights weights;
  for (int64_t i = 0; i < p.output.size[axis + 2]; ++i) {
    const int64_t first = is_nearest(p) ? nearest_input(p, axis, i)
                          : p.antialias ? antialiased_taps(p, inputs, step, i, weights)
                                        : plain_taps(p, inputs, step, i, weights);
    if (p.mode == ResizeMode::kLinear && p.input.dtype != DType::kUInt8)
      round_to_unit_sum<P>(weights.values);
    filter.add_output(first, weights.values);
  }
  if (p.input.dtype == DType::kUInt8 && !is_nearest(p)) quantize(filter.weights(), weights.peak);
  return filter;
}

}  // namespace

Refusal invalid(const ResizeProblem& p) {
  if (const Refusal reason = check_images(p.input, p.output)) return reason;
  if (p.mode > ResizeMode::kCubic) return "the mode is unknown";
  if (is_nearest(p) && (p.align_corners || p.antialias)) return "the nearest modes take no options";
  for (int axis = 0; axis < p.input.rank - 2; ++axis) {
    const double factor = p.scale_factor[axis];
    if (factor == 0) continue;
    if (!(factor > 1e-9 && factor < 1e9)) return "a scale factor is not between 1e-9 and 1e9";
    // Whether such an axis is copied or stretched differs among stock's kernels.
    if (factor != 1 && p.input.size[axis + 2] == p.output.size[axis + 2])
      return "a scale factor leaves a size as it is";
  }
  if (p.input.dtype != DType::kUInt8) return check_operands({&p.input, &p.output});
  return is_nearest(p) || p.input.rank == 4 ? check_alike({&p.input, &p.output})
                                            : "uint8 is interpolated in two dimensions only";
}

void describe(const ResizeProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, kAllButChannels)
      .numbers(" size=", spatial_sizes(p.output), Key::kAll)
      .word(" mode=", kModes[std::min(static_cast<int>(p.mode), 4)])
      .flag(" align_corners", p.align_corners)
      .flag(" antialias", p.antialias);
}

double taps_along(const ResizeProblem& p, int axis) {
  const int64_t inputs = p.input.size[axis + 2];
  if (inputs == p.output.size[axis + 2]) return 0;
  if (is_nearest(p)) return 1;
  return std::min(real(inputs), real(2 * radius_of(p)) *
                                    (p.antialias ? std::max(step_along<double>(p, axis), 1.0) : 1));
}

Filter filter_along(const ResizeProblem& p, int axis) {
  const bool in_double = p.input.dtype == DType::kFloat64 || p.input.dtype == DType::kUInt8;
  return in_double ? filter_in<double>(p, axis) : filter_in<float>(p, axis);
}

int64_t nearest_input(const ResizeProblem& p, int axis, int64_t output) {
  const int64_t inputs = p.input.size[axis + 2];
  const auto step = step_along<float>(p, axis);
  if (p.mode == ResizeMode::kNearest && p.output.size[axis + 2] == 2 * inputs) return output / 2;
  const float position = p.mode == ResizeMode::kNearest
                             ? static_cast<float>(output) * step
                             : static_cast<float>((real(output) + 0.5) * step);
  return static_cast<int64_t>(std::min<double>(position, real(inputs - 1)));
}

}  // namespace cliffless::resampling
