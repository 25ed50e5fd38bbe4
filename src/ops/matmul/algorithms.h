#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::matrices {

Algorithm<MatmulProblem> packed();
Algorithm<MatmulProblem> packed_transposed();
Algorithm<MatmulProblem> dots();
Terms exact(const MatmulProblem& problem, int output, int64_t place);
void reference(const MatmulProblem& problem);

}  // namespace cliffless::matrices
