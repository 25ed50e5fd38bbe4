// Splits a convolution into correlations, the one form that the algorithms compute. A plain one is
// a single correlation. A transposed one has a correlation for each phase: the outputs whose index
// has one remainder modulo the stride. With stride 2, even and odd outputs use different taps.
#pragma once

#include <array>
#include <cstdint>

#include "ops/conv/correlation.h"

namespace cliffless::convolution {

class Phases {
 public:
  explicit Phases(const ConvProblem& problem);

  int64_t count() const { return counts_[0] * counts_[1] * counts_[2]; }
  // A stride longer than the kernel leaves phases that have no taps.
  Correlation operator[](int64_t number) const;

 private:
  bool transposed_;
  Correlation plain_;
  View bias_;
  std::array<int64_t, 3> counts_{1, 1, 1};
};

}  // namespace cliffless::convolution
