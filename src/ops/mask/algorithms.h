#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::masking {

Algorithm<NonzeroProblem> nonzero_bits();
Algorithm<MaskedSelectProblem> select_bits();
gpu::Method<NonzeroProblem> nonzero_on_gpu();
void reference(const NonzeroProblem& problem);
void reference(const MaskedSelectProblem& problem);

}  // namespace cliffless::masking
