#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::normalization {

Algorithm<BatchNormProblem> tiled();
Algorithm<BatchNormProblem> flat();
Algorithm<BatchNormBackwardProblem> tiled_backward();
gpu::Method<BatchNormProblem> on_gpu();
void reference(const BatchNormProblem& problem);
void reference_backward(const BatchNormBackwardProblem& problem);

}  // namespace cliffless::normalization
