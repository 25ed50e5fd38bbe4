// A window's count is the product of its counts along each axis, so each axis divides by its own.
#include "core/element.h"
#include "ops/checks.h"
#include "ops/pool_window.h"
#include "ops/resample/problem.h"

namespace cliffless::resampling {

Refusal invalid(const AvgPoolProblem& p) {
  if (p.input.rank < 3 || p.input.rank > 5) return "the input needs 3 to 5 dimensions";
  if (!same_batch_and_channels(p.input, p.output))
    return "the output needs the input's batch and channels";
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
  const bool divides = axis == 0 && p.divisor != 0;
  return inputs == outputs && taps == 1 && (p.adaptive || p.window.stride[axis] == 1) && !divides
             ? 0
             : taps;
}

Filter filter_along(const AvgPoolProblem& p, int axis) {
  const int64_t inputs = p.input.size[axis + 2];
  const int64_t outputs = p.output.size[axis + 2];
  Filter filter(inputs);
  std::vector<double> weights;
  for (int64_t i = 0; i < outputs; ++i) {
    const int64_t padding = p.window.padding[axis];
    const int64_t start = p.adaptive ? i * inputs / outputs : i * p.window.stride[axis] - padding;
    const int64_t end = p.adaptive ? ceil_div((i + 1) * inputs, outputs)
                                   : std::min(start + p.window.size[axis], inputs + padding);
    const int64_t first = std::max<int64_t>(start, 0);
    const int64_t count = std::max<int64_t>(std::min(end, inputs) - first, 0);
    const int64_t divisor = p.divisor == 0 ? (p.count_include_pad ? end - start : count)
                            : axis == 0    ? p.divisor
                                           : 1;
    weights.assign(count, 1 / real(divisor));
    filter.add_output(first, weights);
  }
  return filter;
}

}  // namespace cliffless::resampling
