// Tensors joined along one dimension.
#pragma once

#include <vector>

#include "cliffless/view.h"
#include "select/op.h"

namespace cliffless {

struct CatProblem {
  std::vector<View> pieces;
  View output;
  int dim = 0;
};

namespace joining {

Refusal invalid(const CatProblem& problem);
void describe(const CatProblem& problem, Key& key);

// Whether the pieces alternate in the output's memory, a few elements at a time.
bool interleaves(const CatProblem& problem);

Algorithm<CatProblem> tiled();
void reference(const CatProblem& problem);

}  // namespace joining
}  // namespace cliffless
