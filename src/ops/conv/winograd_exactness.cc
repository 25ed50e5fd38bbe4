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

}  // namespace

bool is_whole(const View& values) {
  return all_values(values,
                    [](double value) { return std::nearbyint(value * 256) == value * 256; });
}

bool promises_exact_results(const View& weight) {
  if (is_whole(weight) || all_values(weight, [](double value) { return value >= 0; }) ||
      all_values(weight, [](double value) { return value <= 0; })) {
    return true;
  }
  // Taps along the depth are not mixed.
  for (int64_t y = 0; y < weight.size[kHeight]; ++y) {
    for (int64_t x = 0; x < weight.size[kWidth]; ++x) {
      const View tap = weight.sliced(kHeight, y, 1).sliced(kWidth, x, 1);
      if (all_values(tap, [](double value) { return value == 0; })) return true;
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
