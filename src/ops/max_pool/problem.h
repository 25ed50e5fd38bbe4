#pragma once

#include "core/integer.h"
#include "ops/common.h"

namespace cliffless::max_pooling {

Refusal invalid(const MaxPoolProblem& problem);
void describe(const MaxPoolProblem& problem, Key& key);

struct Axis {
  int64_t inputs = 1, taps = 1, stride = 1, padding = 0, dilation = 1;
  int64_t adaptive_outputs = 0;  // if the windows are adaptive

  // Where an output's window starts; negative in the padding.
  int64_t start(int64_t output) const {
    return adaptive_outputs > 0 ? output * inputs / adaptive_outputs : output * stride - padding;
  }
  // The window's taps that lie in the input. A dilated one may have none.
  Range inside(int64_t output) const {
    const int64_t at = start(output);
    if (adaptive_outputs > 0) return {0, ceil_div((output + 1) * inputs, adaptive_outputs) - at};
    if (at >= 0 && at + (taps - 1) * dilation < inputs) return {0, taps};
    const int64_t first = std::max<int64_t>(ceil_div(-at, dilation), 0);
    return {first, std::max<int64_t>(std::min(taps, ceil_div(inputs - at, dilation)) - first, 0)};
  }
  // The positions under the windows of some outputs, padding included.
  Range span(Range outputs) const {
    return {start(outputs.first), (outputs.count - 1) * stride + (taps - 1) * dilation + 1};
  }
};

// A problem with three spatial dimensions.
struct Pooling {
  explicit Pooling(const MaxPoolProblem& problem);

  int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  int64_t pixels() const { return axes[0].inputs * axes[1].inputs * axes[2].inputs; }
  int64_t index(int64_t z, int64_t y, int64_t x) const {
    return (z * axes[1].inputs + y) * axes[2].inputs + x;
  }

  View input, output, indices;
  std::array<Axis, 3> axes;
};

Algorithm<MaxPoolProblem> rows();
Algorithm<MaxPoolProblem> channels();
Algorithm<MaxPoolProblem> bands();
void reference(const MaxPoolProblem& problem);

Algorithm<MaxPoolProblem> scatter();
Terms exact_backward(const MaxPoolProblem& problem, int output, int64_t place);
void reference_backward(const MaxPoolProblem& problem);

}  // namespace cliffless::max_pooling
