// Elements that are chosen along one dimension by a tensor of indices.
#pragma once

#include "cliffless/view.h"
#include "select/op.h"

namespace cliffless {

// output[..., j, ...] = input[..., indices[..., j, ...], ...]. An algorithm throws Unavailable for
// an index that is out of range, so that the host raises its own error.
struct GatherProblem {
  View input;    // the output's shape, but for its size along `dim`
  View indices;  // the output's shape; int32 or int64
  View output;
  int dim = 0;
  bool from_end = false;  // whether a negative index counts from the end
};

namespace gathering {

Refusal invalid(const GatherProblem& problem);
void describe(const GatherProblem& problem, Key& key);

// The input with the output's shape, at index 0 along `dim`.
View origins_of(const GatherProblem& problem);

Algorithm<GatherProblem> rows();
Algorithm<GatherProblem> slices();
void reference(const GatherProblem& problem);

}  // namespace gathering
}  // namespace cliffless
