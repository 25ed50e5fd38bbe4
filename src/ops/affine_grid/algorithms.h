#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::affine {

Algorithm<AffineGridProblem> rows();
gpu::Method<AffineGridProblem> on_gpu();
Terms exact(const AffineGridProblem& problem, int output, int64_t place);
void reference(const AffineGridProblem& problem);

}  // namespace cliffless::affine
