#pragma once

#include <array>
#include <vector>

#include "core/volumes.h"
#include "ops/resample/filter.h"

namespace cliffless::resampling {

// Divides the elements of tiles by Resampling::divisors.
class Divider {
 public:
  explicit Divider(const Resampling& resampling);

  // In place. The tile is in the compute dtype, and lies at `box` in the tensor that is divided.
  void operator()(const View& tile, const Box& box) const;

 private:
  double common_ = 1;  // the product over the axes whose divisors are all equal
  // For the other axes.
  std::array<std::vector<double>, 3> wide_;
  std::array<std::vector<float>, 3> narrow_;
};

}  // namespace cliffless::resampling
