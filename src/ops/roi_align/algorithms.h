#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::roi {

Algorithm<RoiAlignProblem> channels();
Algorithm<RoiAlignProblem> channels_backward();
gpu::Method<RoiAlignProblem> on_gpu();
Terms exact(const RoiAlignProblem& problem, int output, int64_t place);
Terms exact_backward(const RoiAlignProblem& problem, int output, int64_t place);
void reference(const RoiAlignProblem& problem);
void reference_backward(const RoiAlignProblem& problem);

}  // namespace cliffless::roi
