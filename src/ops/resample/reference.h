// The plain definitions of resizing and average pooling. They share no table with the kernels.
#pragma once

#include "cliffless/ops.h"
#include "core/terms.h"

namespace cliffless::resampling {

// At a row-major position of the output, or backward of the input. Problem is ResizeProblem or
// AvgPoolProblem.
template <class Problem, bool kBackward>
Terms exact(const Problem& problem, int output, int64_t place);

template <class Problem, bool kBackward>
void reference(const Problem& problem);

}  // namespace cliffless::resampling
