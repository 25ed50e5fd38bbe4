#pragma once

#include <cmath>

#include "ops/common.h"

namespace cliffless::affine {

Refusal invalid(const AffineGridProblem& problem);
void describe(const AffineGridProblem& problem, Key& key);

// The coordinate in [-1, 1] of sample `index` out of `count`. In T it rounds as PyTorch's does,
// which decides ties in nearest-neighbour sampling.
template <class T>
T base_coordinate(int64_t index, int64_t count, bool align_corners) {
  if (count == 1) return 0;
  const T step = T{2} / static_cast<T>(count - 1);
  const T spaced = index < count / 2 ? std::fma(step, static_cast<T>(index), T{-1})
                                     : std::fma(-step, static_cast<T>(count - 1 - index), T{1});
  return align_corners ? spaced : spaced * static_cast<T>(count - 1) / static_cast<T>(count);
}

Algorithm<AffineGridProblem> rows();
gpu::Method<AffineGridProblem> on_gpu();
Terms exact(const AffineGridProblem& problem, int output, int64_t place);
void reference(const AffineGridProblem& problem);

}  // namespace cliffless::affine
