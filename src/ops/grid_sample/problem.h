#pragma once

#include "ops/common.h"

namespace cliffless::sampling {

Refusal invalid(const GridSampleProblem& problem);
Refusal invalid(const GridSampleBackwardProblem& problem);
void describe(const GridSampleProblem& problem, Key& key);
void describe(const GridSampleBackwardProblem& problem, Key& key);

inline int axes_of(const GridSampleProblem& p) { return p.input.rank - 2; }
// Of one image.
inline int64_t points_of(const GridSampleProblem& p) { return plane_of(p.output); }

// Input elements per axis that one sample reads.
constexpr int taps_of(Interpolation mode) {
  return mode == Interpolation::kNearest ? 1 : mode == Interpolation::kBilinear ? 2 : 4;
}

// Input elements of one channel that one sample reads.
inline int footprint_of(const GridSampleProblem& p) {
  const int taps = taps_of(p.interpolation);
  return taps * taps * (axes_of(p) == 3 ? taps : 1);
}

// For the SIMD kernels.
inline Refusal refuse_mode(const GridSampleProblem& p) {
  return axes_of(p) == 3 && p.interpolation == Interpolation::kBicubic
             ? "it has no bicubic mode for volumes"
             : nullptr;
}

// Pixel offsets are 32-bit, and positions must be exact in float32.
Refusal refuse_large_image(const View& images);

// The parameter of the cubic convolution kernel.
inline constexpr double kCubicA = -0.75;

Algorithm<GridSampleProblem> runs();
Algorithm<GridSampleProblem> gather();
Algorithm<GridSampleProblem> channels();
gpu::Method<GridSampleProblem> on_gpu();
Terms exact(const GridSampleProblem& problem, int output, int64_t place);
void reference(const GridSampleProblem& problem);

Algorithm<GridSampleBackwardProblem> points_backward();
Algorithm<GridSampleBackwardProblem> channels_backward();
Terms exact_backward(const GridSampleBackwardProblem& problem, int output, int64_t place);
void reference_backward(const GridSampleBackwardProblem& problem);

}  // namespace cliffless::sampling
