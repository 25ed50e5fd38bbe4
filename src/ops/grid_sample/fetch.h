// Which way of fetching taps a problem allows, and what each costs.
#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::sampling {

enum class Fetch { kGather, kRowRuns, kChannelRuns };

// kGather if the strides allow no runs.
Fetch runs_for(const GridSampleProblem& problem);

// Pixel offsets are 32-bit, and positions must be exact in float32.
Refusal refuse_large_image(const GridSampleProblem& problem);

// One core's time.
double core_seconds(const GridSampleProblem& problem, Fetch fetch);

}  // namespace cliffless::sampling
