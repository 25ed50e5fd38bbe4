// What resizing (resize.cc) and average pooling (average.cc) each supply.
#pragma once

#include "ops/common.h"
#include "ops/resample/filter.h"

namespace cliffless::resampling {

Refusal invalid(const ResizeProblem& problem);
void describe(const ResizeProblem& problem, Key& key);
// For spatial dimension `axis`: its entry of Shape::taps, and its filter if that is not 0.
double taps_along(const ResizeProblem& problem, int axis);
Filter filter_along(const ResizeProblem& problem, int axis);

Refusal invalid(const AvgPoolProblem& problem);
void describe(const AvgPoolProblem& problem, Key& key);
double taps_along(const AvgPoolProblem& problem, int axis);
Filter filter_along(const AvgPoolProblem& problem, int axis);
std::vector<double> divisors_along(const AvgPoolProblem& problem, int axis);

template <class Problem, bool kBackward>
struct Reference {
  // At a row-major position of the output, or backward of the input.
  static Terms exact(const Problem& problem, int output, int64_t place);
  static void run(const Problem& problem);
};

gpu::Method<ResizeProblem> resize_on_gpu();

// The input that an output copies in the two nearest modes.
int64_t nearest_input(const ResizeProblem& problem, int axis, int64_t output);

// Inputs per output, in the precision that positions are computed in.
template <class P>
P step_along(const ResizeProblem& p, int axis) {
  const int64_t inputs = p.input.size[axis + 2];
  const int64_t outputs = p.output.size[axis + 2];
  if (p.align_corners)
    return outputs > 1 ? static_cast<P>(inputs - 1) / static_cast<P>(outputs - 1) : 0;
  return p.scale_factor[axis] > 0 ? static_cast<P>(1 / p.scale_factor[axis])
                                  : static_cast<P>(inputs) / static_cast<P>(outputs);
}

}  // namespace cliffless::resampling
