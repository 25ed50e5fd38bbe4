// The two gradients are two passes, and each runs only if it is asked for. The algorithms differ in
// the grid's: "points" has lanes across points and reads the input in place, "channels" has them
// across channels.
#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "ops/grid_sample/fetch.h"
#include "ops/grid_sample/gradients.h"
#include "ops/grid_sample/packed_images.h"
#include "ops/grid_sample/problem.h"
#include "simd/machine.h"

namespace cliffless::sampling {
namespace {

using Problem = GridSampleBackwardProblem;

double backward_seconds(const Problem& problem, bool by_point) {
  const GridSampleProblem& p = problem.forward;
  double seconds = 0;
  if (problem.grad_input.present()) {
    seconds += (is_sparse(p) ? 0 : staging_seconds(p)) + visiting_seconds(p) +
               memory_seconds(bytes_of(p.input));
  }
  if (problem.grad_grid.present()) {
    const Fetch fetch = runs_for(p) == Fetch::kRowRuns ? Fetch::kRowRuns : Fetch::kGather;
    seconds += 1.3 * (by_point ? core_seconds(p, fetch) : staging_seconds(p) + visiting_seconds(p));
  }
  return seconds;
}

void run(const Problem& problem, bool by_point) {
  GridSampleProblem p = problem.forward;
  const int workers = workers_for(backward_seconds(problem, by_point));
  Scratch scratch;
  if (!as_planes(p.output).present()) {
    p.output = contiguous_like(
        p.output, scratch.reserve(p.output.elements() * size_of(p.output.dtype)), p.output.dtype);
    parallel_copy(p.output, problem.forward.output);
  }
  if (problem.grad_grid.present()) grid_gradient(p, problem.grad_grid, workers, by_point);
  if (problem.grad_input.present()) input_gradient(p, problem.grad_input, workers);
}

template <bool kByPoint>
Algorithm<Problem> algorithm(const char* name) {
  return {name,
          [](const Problem& p) {
            if (const Refusal reason = refuse_mode(p.forward)) return reason;
            return kByPoint && !p.grad_grid.present() ? "the grid's gradient is not asked for"
                                                      : refuse_packs(p.forward.input);
          },
          [](const Problem& p) { return 1.5e-6 + threaded(backward_seconds(p, kByPoint)); },
          [](const Problem& p) { run(p, kByPoint); }};
}

}  // namespace

Algorithm<Problem> points_backward() { return algorithm<true>("points"); }
Algorithm<Problem> channels_backward() { return algorithm<false>("channels"); }

}  // namespace cliffless::sampling
