// The two passes of the backward op. `p.output` is the output's gradient, which as_planes()
// accepts.
#pragma once

#include "ops/grid_sample/problem.h"

namespace cliffless::sampling {

// Whether most of the input is never read, so that staging it would cost more than it saves.
inline bool is_sparse(const GridSampleProblem& p) {
  return 2 * p.output.elements() * footprint_of(p) < p.input.elements();
}

void input_gradient(const GridSampleProblem& p, const View& result, int workers);
void grid_gradient(const GridSampleProblem& p, const View& result, int workers, bool by_point);

}  // namespace cliffless::sampling
