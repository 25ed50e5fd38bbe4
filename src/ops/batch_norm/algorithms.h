#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::normalization {

Algorithm<BatchNormProblem> tiled();
Algorithm<BatchNormProblem> flat();
Algorithm<BatchNormBackwardProblem> tiled_backward();
gpu::Method<BatchNormProblem> on_gpu();
Terms exact(const BatchNormProblem& problem, int output, int64_t place);
Terms exact_backward(const BatchNormBackwardProblem& problem, int output, int64_t place);
void reference(const BatchNormProblem& problem);
void reference_backward(const BatchNormBackwardProblem& problem);

}  // namespace cliffless::normalization
