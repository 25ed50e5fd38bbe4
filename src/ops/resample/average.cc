// A window's count is the product of its counts along each axis.
#include "core/element.h"
#include "ops/checks.h"
#include "ops/pool_window.h"
#include "ops/resample/problem.h"

namespace cliffless::resampling {
namespace {

// Of one output, along one axis.
struct Window {
  Window(const AvgPoolProblem& p, int axis, int64_t i) {
    const int64_t inputs = p.input.size[axis + 2], outputs = p.output.size[axis + 2];
    const int64_t padding = p.window.padding[axis];
    const int64_t start = p.adaptive ? i * inputs / outputs : i * p.window.stride[axis] - padding;
    const int64_t end = p.adaptive ? ceil_div((i + 1) * inputs, outputs)
                                   : std::min(start + p.window.size[axis], inputs + padding);
    padded = end - start;
    inside.first = std::max<int64_t>(start, 0);
    inside.count = std::max<int64_t>(std::min(end, inputs) - inside.first, 0);
  }

  int64_t padded;  // its size, with the padding that it covers
  Range inside;
};

}  // namespace

Refusal invalid(const AvgPoolProblem& p) {
  if (const Refusal reason = check_images(p.input, p.output)) return reason;
  if (p.window.dilation != PoolWindow().dilation) return "average pooling has no dilation";
  if (const Refusal reason = p.adaptive ? nullptr : check_window(p.window, p.input, p.output))
    return reason;
  return check_operands({&p.input, &p.output});
}

void describe(const AvgPoolProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype)).shape(" x=", p.input, kAllButChannels);
  if (p.adaptive) {
    key.numbers(" size=", spatial_sizes(p.output));
  } else {
    describe_window(p.window, p.input, p.output, key);
  }
}

double taps_along(const AvgPoolProblem& p, int axis) {
  const int64_t inputs = p.input.size[axis + 2];
  const int64_t outputs = p.output.size[axis + 2];
  const double taps = p.adaptive ? real(ceil_div(inputs, outputs)) : real(p.window.size[axis]);
  return inputs == outputs && taps == 1 && (p.adaptive || p.window.stride[axis] == 1) ? 0 : taps;
}

Filter filter_along(const AvgPoolProblem& p, int axis) {
  Filter filter(p.input.size[axis + 2]);
  std::vector<double> ones;
  for (int64_t i = 0; i < p.output.size[axis + 2]; ++i) {
    const Range inputs = Window(p, axis, i).inside;
    ones.resize(inputs.count, 1);
    filter.add_output(inputs.first, ones);
  }
  return filter;
}

std::vector<double> divisors_along(const AvgPoolProblem& p, int axis) {
  std::vector<double> divisors(p.output.size[axis + 2], axis == 0 ? real(p.divisor) : 1);
  for (int64_t i = 0; p.divisor == 0 && i < std::ssize(divisors); ++i) {
    const Window window(p, axis, i);
    divisors[i] =
        real(std::max<int64_t>(p.count_include_pad ? window.padded : window.inside.count, 1));
  }
  return divisors;
}

}  // namespace cliffless::resampling
