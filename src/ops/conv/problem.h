#pragma once

#include "ops/common.h"
#include "ops/conv/correlation.h"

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

// The algorithms work on correlations; table.cc makes rows of them for whole convolutions.
using Method = Algorithm<Correlation>;

// The method that estimates by Plan::seconds(), and runs kFloat or kDouble as the dtype requires.
// All three take the correlation, and then kArguments.
template <class Plan, auto kFloat, auto kDouble, auto... kArguments>
Method planned(const char* name, Refusal (*refuse)(const Correlation&), bool is_local = true) {
  const auto estimate = [](const Correlation& c) { return Plan(c, kArguments...).seconds(c); };
  const auto run = [](const Correlation& c) {
    (c.input.dtype == DType::kFloat64 ? kDouble : kFloat)(c, kArguments...);
  };
  return {name, refuse, estimate, run, RunsOn::kCpu, is_local};
}

Method direct();
Method sliding();
Method gemm();
Method unfolded();
Method pointwise();
Method depthwise();
// With transformed tiles of kPoints by kPoints: 4, 6 or 8.
template <int kPoints>
Method winograd();

// The weight's gradient. Each algorithm reads a correlation's input and output, and writes its
// weight.
namespace weight {
Method direct();
Method gemm();
Method depthwise();
template <int kPoints>
Method winograd();
}  // namespace weight

gpu::Method<ConvProblem> on_gpu();
Terms exact(const ConvProblem& problem, int output, int64_t place);
Terms exact_backward_input(const ConvProblem& problem, int output, int64_t place);
Terms exact_backward_weight(const ConvProblem& problem, int output, int64_t place);
void reference(const ConvProblem& problem);
void reference_backward_input(const ConvProblem& problem);
void reference_backward_weight(const ConvProblem& problem);

}  // namespace cliffless::convolution
