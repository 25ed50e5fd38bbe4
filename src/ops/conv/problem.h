#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::convolution {

int64_t output_channels(const ConvProblem& problem);
// The output's size along spatial dimension `axis`, without output padding; below 1 if the kernel
// does not fit.
int64_t output_size(const ConvProblem& problem, int axis);

// Checks everything but the output, so that output_size() can be used.
Refusal invalid_inputs(const ConvProblem& problem);
Refusal invalid(const ConvProblem& problem);

void describe(const ConvProblem& problem, Key& key);
void describe_backward(const ConvProblem& problem, Key& key);

}  // namespace cliffless::convolution
