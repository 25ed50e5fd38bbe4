#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::sampling {

Algorithm<GridSampleProblem> runs();
Algorithm<GridSampleProblem> gather();
void reference(const GridSampleProblem& problem);

}  // namespace cliffless::sampling
