#include "gpu/queue.h"
#include "ops/affine_grid/problem.h"
#include "simd/machine.h"

namespace cliffless::affine {

gpu::Method<AffineGridProblem> on_gpu() {
  using namespace gpu;
  using Problem = AffineGridProblem;
  return {[](const Problem& p, Features has) {
            return refuse_tensors({&p.theta, &p.grid}, has);
          },
          [](const Problem& p) { return Method<Problem>::Cost{bytes_of(p.grid)}; },
          [](Queue& queue, const Problem& p) {
            const int64_t count = p.grid.elements();
            queue.launch(
                Program("affine_grid", p.grid.dtype, {{"AXES", p.grid.rank - 2}}), "generate",
                count,
                {in(p.theta), out(p.grid), integer(count), integer(p.align_corners ? 1 : 0)});
          }};
}

}  // namespace cliffless::affine
