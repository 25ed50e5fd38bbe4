#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::convolution {

Algorithm<ConvProblem> direct();
void reference(const ConvProblem& problem);

}  // namespace cliffless::convolution
