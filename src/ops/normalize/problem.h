// Softmax and the norms of single lines, and their gradients.
#pragma once

#include "core/terms.h"
#include "ops/common.h"

namespace cliffless {

struct NormalizeProblem {
  enum Function : uint8_t {
    kSoftmax,
    kLogSoftmax,
    kLayerNorm,
    kRmsNorm,
    kSoftmaxBackward,
    kLogSoftmaxBackward,
    kLayerNormBackward,
  };
  static constexpr const char* kNames[] = {
      "softmax",          "log_softmax",          "layer_norm",         "rms_norm",
      "softmax_backward", "log_softmax_backward", "layer_norm_backward"};

  Function function = kSoftmax;
  int dim = 0;
  View input;         // for a softmax's gradient, the softmax's output
  View gradient;      // of the output, in a backward pass
  View weight, bias;  // optional vectors
  // A layer norm's mean and 1 / deviation, with size 1 along `dim`. Its backward pass reads them.
  View mean, scale;
  View output;                          // or the input's gradient
  View weight_gradient, bias_gradient;  // optional
  double epsilon = 0;

  bool is_backward() const { return function >= kSoftmaxBackward; }
};

namespace normalizing {

Refusal invalid(const NormalizeProblem& problem);
void describe(const NormalizeProblem& problem, Key& key);
Algorithm<NormalizeProblem> rows();
Algorithm<NormalizeProblem> columns();
Terms exact(const NormalizeProblem& problem, int output, int64_t place);
void reference(const NormalizeProblem& problem);

}  // namespace normalizing
}  // namespace cliffless
