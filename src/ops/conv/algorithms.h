// The algorithms work on correlations; table.cc makes rows of them for whole convolutions.
#pragma once

#include "cliffless/ops.h"
#include "gpu/queue.h"
#include "ops/conv/correlation.h"
#include "select/op.h"

namespace cliffless::convolution {

using Method = Algorithm<Correlation>;

Method direct();
Method sliding();
Method gemm();
Method unfolded();
Method pointwise();
Method depthwise();
// With transformed tiles of kPoints by kPoints: 4, 6 or 8.
template <int kPoints>
Method winograd();

gpu::Method<ConvProblem> on_gpu();
Terms exact(const ConvProblem& problem, int output, int64_t place);
Terms exact_backward_input(const ConvProblem& problem, int output, int64_t place);
Terms exact_backward_weight(const ConvProblem& problem, int output, int64_t place);
void reference(const ConvProblem& problem);
void reference_backward_input(const ConvProblem& problem);
void reference_backward_weight(const ConvProblem& problem);

}  // namespace cliffless::convolution
