#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::sampling {

Refusal invalid(const GridSampleProblem& problem);
void describe(const GridSampleProblem& problem, Key& key);

// Input elements per axis that one sample reads.
constexpr int taps_of(Interpolation mode) {
  return mode == Interpolation::kNearest ? 1 : mode == Interpolation::kBilinear ? 2 : 4;
}

// The parameter of the cubic convolution kernel.
inline constexpr double kCubicA = -0.75;

}  // namespace cliffless::sampling
