#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::affine {

Algorithm<AffineGridProblem> rows();
gpu::Method<AffineGridProblem> on_gpu();
void reference(const AffineGridProblem& problem);

}  // namespace cliffless::affine
