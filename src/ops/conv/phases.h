// A convolution as a list of correlations. A plain one is a single correlation. A transposed one
// has one for each phase of its stride: the outputs that the same taps reach.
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
