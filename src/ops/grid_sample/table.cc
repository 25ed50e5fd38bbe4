#include "gpu/rows.h"
#include "ops/grid_sample/problem.h"
#include "ops/ops.h"

namespace cliffless {
namespace {

Op<GridSampleProblem>* make_op(const Coverage& coverage) {
  using namespace sampling;
  std::vector table{runs(), gather(), channels()};
  if (!coverage.lowers.empty()) table.push_back(lowering_algorithm<GridSampleProblem>());
  table.push_back(reference_algorithm(&reference));
  return new Op<GridSampleProblem>(coverage, &invalid, &describe, gpu::with_rows<&on_gpu>(table),
                                   &exact);
}

}  // namespace

Op<GridSampleProblem>& grid_sample_op() {
  constexpr const char* kOps = "grid_sampler_2d grid_sampler_3d";
  static auto* const op = make_op({.name = "grid_sample", .serves = kOps, .lowers = kOps});
  return *op;
}

// The same algorithms, given theta in place of a grid.
Op<GridSampleProblem>& warp_affine_op() {
  static auto* const op = make_op({"warp_affine", "cliffless::warp_affine"});
  return *op;
}

Op<GridSampleBackwardProblem>& grid_sample_backward_op() {
  using namespace sampling;
  constexpr const char* kOps = "grid_sampler_2d_backward grid_sampler_3d_backward";
  static auto* const op = new Op<GridSampleBackwardProblem>(
      {.name = "grid_sample_backward", .serves = kOps, .lowers = kOps}, &invalid, &describe,
      {points_backward(), channels_backward(), lowering_algorithm<GridSampleBackwardProblem>(),
       reference_algorithm(&reference_backward)},
      &exact_backward);
  return *op;
}

void grid_sample_backward(const GridSampleBackwardProblem& problem) {
  grid_sample_backward_op().run(problem);
}

void grid_sample(const GridSampleProblem& problem) {
  (problem.theta.present() ? warp_affine_op() : grid_sample_op()).run(problem);
}

}  // namespace cliffless
