#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "select/op.h"

namespace cliffless::suppression {

Algorithm<NmsProblem> cells();
gpu::Method<NmsProblem> on_gpu();
void reference(const NmsProblem& problem);

}  // namespace cliffless::suppression
