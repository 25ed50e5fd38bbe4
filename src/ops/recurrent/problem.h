// The steps of one recurrent layer in one direction, and their gradients. The inputs have been
// multiplied by their weights already.
#pragma once

#include "ops/common.h"

namespace cliffless {

// All views are contiguous. A GRU has three gates in PyTorch's order: reset, update and new.
struct RecurrentProblem {
  enum Cell : uint8_t { kGru, kTanh, kRelu };
  static constexpr const char* kNames[] = {"gru", "rnn_tanh", "rnn_relu"};

  Cell cell = kGru;
  View inputs;   // steps, batch, gates * width; the backward pass writes their gradient here
  View initial;  // batch, width; the same
  View weight;   // gates * width, width
  View bias;     // optional
  // The forward pass writes these, and the backward pass reads them.
  View states;  // steps + 1, batch, width; the first is the initial one
  // Optional, of a GRU: steps, batch, 4 * width. The gates, then the state's share in the new gate.
  View gates;

  View gradient;  // of all states but the first; it makes this a backward pass
  View weight_gradient, bias_gradient;

  int64_t steps() const { return inputs.size[0]; }
  int64_t batch() const { return inputs.size[1]; }
  int64_t width() const { return weight.size[1]; }
};

namespace recurring {

Refusal invalid(const RecurrentProblem& problem);
void describe(const RecurrentProblem& problem, Key& key);
Algorithm<RecurrentProblem> steps();
void reference(const RecurrentProblem& problem);

}  // namespace recurring
}  // namespace cliffless
