#include "gpu/rows.h"
#include "ops/affine_grid/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<AffineGridProblem>& affine_grid_op() {
  using namespace affine;
  static auto* const op = new Op<AffineGridProblem>(
      {"affine_grid", "affine_grid_generator"}, &invalid, &describe,
      gpu::with_rows<&on_gpu>(std::vector{rows(), lowering_algorithm<AffineGridProblem>(),
                                          reference_algorithm(&reference)}),
      &exact);
  return *op;
}

void affine_grid(const AffineGridProblem& problem) { affine_grid_op().run(problem); }

}  // namespace cliffless
