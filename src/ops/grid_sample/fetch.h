// Which way of fetching taps a problem allows, and what each costs.
#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::sampling {

enum class Fetch {
  kGather,       // each tap of each channel on its own
  kRowRuns,      // a row of taps of one channel
  kPixelRuns,    // a row of taps of all channels, for RGB and RGBA pixels
  kChannelRuns,  // four channels of one tap
};

// kGather if the strides allow no runs.
Fetch runs_for(const GridSampleProblem& problem);

// Pixel offsets are 32-bit, and positions must be exact in float32.
Refusal refuse_large_image(const GridSampleProblem& problem);

// One core's time.
double core_seconds(const GridSampleProblem& problem, Fetch fetch);

}  // namespace cliffless::sampling
