#include "ops/conv/winograd_exactness.h"

#include <cmath>

#include "core/element.h"
#include "core/layout.h"

namespace cliffless::convolution {
namespace {

template <class Test>
bool all_values(const View& view, const Test& test) {
  const LoopNest<1> nest({&view});
  const auto [length, stride] = nest.loops[0];
  for (int64_t line = 0, lines = nest.iterations(1); line < lines; ++line) {
    const int64_t start = nest.offsets(1, line)[0];
    for (int64_t i = 0; i < length; ++i) {
      if (!test(read(view, start + i * stride[0]))) return false;
    }
  }
  return true;
}

bool is_whole(double value) { return std::nearbyint(value * 256) == value * 256; }

// Whether the taps of one input channel already rule out all that promises exact results.
bool looks_ordinary(const View& weight, int64_t offset) {
  bool positive = false, negative = false;
  for (int64_t y = 0; y < weight.size[kHeight]; ++y) {
    for (int64_t x = 0; x < weight.size[kWidth]; ++x) {
      const double tap =
          read(weight, offset + y * weight.stride[kHeight] + x * weight.stride[kWidth]);
      if (tap == 0) return false;
      (tap > 0 ? positive : negative) = true;
    }
  }
  return positive && negative && !is_whole(read(weight, offset));
}

bool filter_promises_exact_results(const View& filter) {
  const auto is_zero = [](double value) { return value == 0; };
  // Winograd keeps such a filter's outputs exact itself.
  if (all_values(filter, is_zero)) return false;
  if (are_whole(filter) || all_values(filter, [](double value) { return value >= 0; }) ||
      all_values(filter, [](double value) { return value <= 0; })) {
    return true;
  }
  // Taps along the depth are not mixed.
  for (int64_t y = 0; y < filter.size[kHeight]; ++y) {
    for (int64_t x = 0; x < filter.size[kWidth]; ++x) {
      if (all_values(filter.sliced(kHeight, y, 1).sliced(kWidth, x, 1), is_zero)) return true;
    }
  }
  return false;
}

}  // namespace

bool are_whole(const View& values) { return all_values(values, &is_whole); }

bool promises_exact_results(const View& weight) {
  for (int64_t group = 0; group < weight.size[kGroup]; ++group) {
    for (int64_t out = 0; out < weight.size[kOut]; ++out) {
      if (!looks_ordinary(weight, group * weight.stride[kGroup] + out * weight.stride[kOut]) &&
          filter_promises_exact_results(filters_of(weight, {group, 1}, {out, 1}))) {
        return true;
      }
    }
  }
  return false;
}

void run_plainly(const Correlation& c) {
  Method best = direct();  // which refuses nothing that Winograd accepts
  double least = kNever;
  for (const Method& method : {direct(), sliding(), gemm()}) {
    const double seconds = method.refuse(c) != nullptr ? kNever : method.estimate(c);
    if (seconds < least) best = method, least = seconds;
  }
  best.run(c);
}

}  // namespace cliffless::convolution
