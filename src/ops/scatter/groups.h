#pragma once

#include "core/workspace.h"
#include "ops/scatter/problem.h"

namespace cliffless::scattering {

// The slices of the source, ordered by the slice of the output that takes them in.
struct Groups {
  // `sources` may be read this far past the last group.
  static constexpr int kAhead = 8;

  // Each index names a whole slice. Throws for one that is out of range.
  explicit Groups(const ScatterProblem& problem);

  int64_t count = 0;
  Workspace<int32_t> targets;  // for each group
  Workspace<int32_t> starts;   // in `sources`; one more than there are groups
  Workspace<int32_t> sources;
  Workspace<double> weights;  // beside `sources`, if the problem has any
};

}  // namespace cliffless::scattering
