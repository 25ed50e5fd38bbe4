#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::sampling {

Algorithm<GridSampleProblem> runs();
Algorithm<GridSampleProblem> gather();
Algorithm<GridSampleProblem> channels();
gpu::Method<GridSampleProblem> on_gpu();
void reference(const GridSampleProblem& problem);

Algorithm<GridSampleBackwardProblem> points_backward();
Algorithm<GridSampleBackwardProblem> channels_backward();
void reference_backward(const GridSampleBackwardProblem& problem);

}  // namespace cliffless::sampling
