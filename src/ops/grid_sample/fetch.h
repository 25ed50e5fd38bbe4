// Which way of fetching taps a problem allows, and what each costs.
#pragma once

#include "cliffless/ops.h"
#include "core/workspace.h"

namespace cliffless::sampling {

enum class Fetch {
  kGather,       // each tap of each channel on its own
  kRowRuns,      // a row of taps of one channel
  kPixelRuns,    // a row of taps of all channels, for RGB and RGBA pixels
  kChannelRuns,  // four channels of one tap
};

// kGather if the strides allow no runs.
Fetch runs_for(const GridSampleProblem& problem);

// One image of a batch that is expanded from it, and otherwise the batch.
View distinct_images(const View& input);

// The layout that taps are fetched from. A 16-bit input's distinct images are widened first, into
// contiguous memory.
View fetched_from(const GridSampleProblem& problem);
// The same with its data.
View fetchable(const GridSampleProblem& problem, Scratch& scratch);

// One core's time.
double core_seconds(const GridSampleProblem& problem, Fetch fetch);

}  // namespace cliffless::sampling
