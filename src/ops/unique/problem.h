// The distinct rows of a matrix, in ascending order. A NaN differs from all others, and is found
// only in rows of one element.
#pragma once

#include <functional>

#include "ops/common.h"

namespace cliffless {

struct UniqueProblem {
  View input;    // contiguous: rows by their width
  View inverse;  // optional, int64: for each row, its place among the distinct ones
  bool counts = false;
  // Gives memory for that many distinct rows, and for their int64 counts if those are wanted.
  std::function<std::pair<void*, int64_t*>(int64_t)> reserve;
};

namespace distinct {

Refusal invalid(const UniqueProblem& problem);
void describe(const UniqueProblem& problem, Key& key);
Algorithm<UniqueProblem> radix();
void reference(const UniqueProblem& problem);

}  // namespace distinct
}  // namespace cliffless
