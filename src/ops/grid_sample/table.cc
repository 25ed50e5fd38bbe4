#include "ops/grid_sample/algorithms.h"
#include "ops/grid_sample/problem.h"
#include "ops/ops.h"

namespace cliffless {
namespace {

Op<GridSampleProblem>* make_op(const char* name) {
  using namespace sampling;
  return new Op<GridSampleProblem>(name, &invalid, &describe,
                                   {runs(), gather(), channels(), reference_algorithm(&reference)});
}

}  // namespace

Op<GridSampleProblem>& grid_sample_op() {
  static auto* const op = make_op("grid_sample");
  return *op;
}

// The same algorithms, given theta in place of a grid.
Op<GridSampleProblem>& warp_affine_op() {
  static auto* const op = make_op("warp_affine");
  return *op;
}

Op<GridSampleBackwardProblem>& grid_sample_backward_op() {
  using namespace sampling;
  static auto* const op = new Op<GridSampleBackwardProblem>(
      "grid_sample_backward", &invalid, &describe,
      {points_backward(), channels_backward(), reference_algorithm(&reference_backward)});
  return *op;
}

void grid_sample_backward(const GridSampleBackwardProblem& problem) {
  grid_sample_backward_op().run(problem);
}

void grid_sample(const GridSampleProblem& problem) {
  (problem.theta.present() ? warp_affine_op() : grid_sample_op()).run(problem);
}

}  // namespace cliffless
