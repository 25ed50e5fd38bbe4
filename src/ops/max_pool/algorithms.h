#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::max_pooling {

Algorithm<MaxPoolProblem> rows();
Algorithm<MaxPoolProblem> channels();
void reference(const MaxPoolProblem& problem);

Algorithm<MaxPoolProblem> scatter();
Terms exact_backward(const MaxPoolProblem& problem, int output, int64_t place);
void reference_backward(const MaxPoolProblem& problem);

}  // namespace cliffless::max_pooling
