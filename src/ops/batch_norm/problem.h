#pragma once

#include <atomic>
#include <cmath>

#include "core/element.h"
#include "ops/common.h"

namespace cliffless::normalization {

Refusal invalid(const BatchNormProblem& problem);
Refusal invalid(const BatchNormBackwardProblem& problem);
void describe(const BatchNormProblem& problem, Key& key);
void describe(const BatchNormBackwardProblem& problem, Key& key);

// Whether the host's backward pass on Metal expects the variance in `invstd`. The host sets it.
extern std::atomic<bool> metal_saves_variance;

// The per-channel arithmetic of statistics and gradients, in float64.

inline double values_per_channel(const View& input) {
  return real(input.elements() / input.size[1]);
}

struct Moments {
  double mean = 0;
  double squares = 0;  // the sum of squared deviations from the mean
};

// In two scalar passes.
Moments exact_moments(const View& input, int64_t channel);

double invstd_of(const BatchNormProblem& problem, Moments moments);

// Writes a channel's `mean` and `invstd`, moves its running statistics, and returns the invstd.
double record_moments(const BatchNormProblem& problem, int64_t channel, Moments moments);

inline double running_invstd(const View& variance, int64_t channel, double eps) {
  return 1 / std::sqrt(read_or(variance, channel, 1) + eps);
}

inline double invstd_of(const BatchNormBackwardProblem& p, int64_t channel) {
  return p.training ? read_or(p.spread, channel, 1) : running_invstd(p.spread, channel, p.eps);
}

Algorithm<BatchNormProblem> tiled();
Algorithm<BatchNormProblem> flat();
Algorithm<BatchNormBackwardProblem> tiled_backward();
gpu::Method<BatchNormProblem> on_gpu();
Terms exact(const BatchNormProblem& problem, int output, int64_t place);
Terms exact_backward(const BatchNormBackwardProblem& problem, int output, int64_t place);
void reference(const BatchNormProblem& problem);
void reference_backward(const BatchNormBackwardProblem& problem);

}  // namespace cliffless::normalization
