#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::suppression {

Algorithm<NmsProblem> cells();
void reference(const NmsProblem& problem);

}  // namespace cliffless::suppression
