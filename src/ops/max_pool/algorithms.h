#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::max_pooling {

Algorithm<MaxPoolProblem> rows();
Algorithm<MaxPoolProblem> channels();
void reference(const MaxPoolProblem& problem);

Algorithm<MaxPoolProblem> scatter();
void reference_backward(const MaxPoolProblem& problem);

}  // namespace cliffless::max_pooling
