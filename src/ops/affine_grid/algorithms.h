#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::affine {

Algorithm<AffineGridProblem> rows();
void reference(const AffineGridProblem& problem);

}  // namespace cliffless::affine
