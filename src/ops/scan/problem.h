// Running sums, products and extremes along one dimension.
#pragma once

#include "core/terms.h"
#include "ops/common.h"

namespace cliffless {

struct ScanProblem {
  enum Function : uint8_t { kSum, kProduct, kMax, kMin, kLogSumExp };
  static constexpr const char* kNames[] = {"cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"};

  Function function = kSum;
  int dim = 0;
  View input;
  View output;   // a sum or a product may have another dtype
  View indices;  // int64, of extremes: the last of equal values wins, and a NaN beats them all

  bool has_indices() const { return function == kMax || function == kMin; }
};

namespace scanning {

Refusal invalid(const ScanProblem& problem);
void describe(const ScanProblem& problem, Key& key);
Algorithm<ScanProblem> columns();
Terms exact(const ScanProblem& problem, int output, int64_t place);
void reference(const ScanProblem& problem);

}  // namespace scanning
}  // namespace cliffless
