#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::sampling {

Algorithm<GridSampleProblem> runs();
Algorithm<GridSampleProblem> gather();
Algorithm<GridSampleProblem> channels();
gpu::Method<GridSampleProblem> on_gpu();
Terms exact(const GridSampleProblem& problem, int output, int64_t place);
void reference(const GridSampleProblem& problem);

Algorithm<GridSampleBackwardProblem> points_backward();
Algorithm<GridSampleBackwardProblem> channels_backward();
Terms exact_backward(const GridSampleBackwardProblem& problem, int output, int64_t place);
void reference_backward(const GridSampleBackwardProblem& problem);

}  // namespace cliffless::sampling
