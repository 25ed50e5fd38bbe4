#include "gpu/queue.h"
#include "ops/grid_sample/problem.h"
#include "simd/machine.h"

namespace cliffless::sampling {
namespace {

using namespace gpu;

Refusal refuse(const GridSampleProblem& p, Features has) {
  if (const Refusal reason = refuse_large_image(p.input)) return reason;
  return refuse_tensors({&p.input, &p.grid, &p.theta, &p.output}, has);
}

Method<GridSampleProblem>::Cost cost(const GridSampleProblem& p) {
  return {real(reach_of(p.input).count * size_of(p.input.dtype)) + bytes_of(p.grid) +
              bytes_of(p.output),
          4 * real(p.output.elements()) * footprint_of(p)};
}

void run(Queue& queue, const GridSampleProblem& p) {
  const bool warp = p.theta.present();
  const Program program("grid_sample", p.input.dtype,
                        {{"AXES", axes_of(p)},
                         {"TAPS", taps_of(p.interpolation)},
                         {"WARP", warp},
                         {"CUDA_RULES", queue.dialect() == Dialect::kCuda}});
  const Points points(p.input, p.input.size[0], points_of(p));
  queue.launch(program, "sample", points.threads,
               {in(p.input), in(warp ? p.theta : p.grid), out(p.output), points,
                integer(static_cast<int>(p.padding)), integer(p.align_corners ? 1 : 0)});
}

}  // namespace

gpu::Method<GridSampleProblem> on_gpu() { return {&refuse, &cost, &run}; }

}  // namespace cliffless::sampling
