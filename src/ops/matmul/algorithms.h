#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::matrices {

Algorithm<MatmulProblem> packed();
Algorithm<MatmulProblem> packed_transposed();
Algorithm<MatmulProblem> dots();
void reference(const MatmulProblem& problem);

}  // namespace cliffless::matrices
