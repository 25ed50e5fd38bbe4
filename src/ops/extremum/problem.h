// The largest and the smallest value along one dimension, or where it is.
#pragma once

#include "cliffless/view.h"
#include "select/op.h"

namespace cliffless {

// The first NaN wins, and otherwise the first of equal values. The results have the input's shape
// with size 1 along `dim`. With `indices`, which is int64, at most one of the other two is present.
struct ExtremumProblem {
  View input;
  int dim = 0;
  View largest, smallest, indices;
  bool of_smallest = false;  // which of them `indices` locates
};

namespace extremum {

Refusal invalid(const ExtremumProblem& problem);
void describe(const ExtremumProblem& problem, Key& key);

Algorithm<ExtremumProblem> rows();
void reference(const ExtremumProblem& problem);

}  // namespace extremum
}  // namespace cliffless
