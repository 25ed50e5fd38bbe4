// The distance between each row of one matrix and each row of another.
#pragma once

#include "ops/common.h"

namespace cliffless {

struct DistanceProblem {
  View a, b;         // batch, points, coordinates
  View output;       // batch, points of a, points of b
  double order = 2;  // of the norm. That of order inf passes over a NaN, as PyTorch's does.
};

namespace distances {

Refusal invalid(const DistanceProblem& problem);
void describe(const DistanceProblem& problem, Key& key);
Algorithm<DistanceProblem> tiled();
Terms exact(const DistanceProblem& problem, int output, int64_t place);
void reference(const DistanceProblem& problem);

}  // namespace distances
}  // namespace cliffless
