#include "gpu/rows.h"
#include "ops/mask/problem.h"
#include "ops/ops.h"

namespace cliffless {

using namespace masking;

Op<NonzeroProblem>& nonzero_op() {
  static auto* const op =
      new Op<NonzeroProblem>({"nonzero", "nonzero"}, &invalid, &describe,
                             gpu::with_rows<&nonzero_on_gpu>(std::vector{
                                 nonzero_bits(), reference_algorithm<NonzeroProblem>(&reference)}));
  return *op;
}

Op<MaskedSelectProblem>& masked_select_op() {
  static auto* const op = new Op<MaskedSelectProblem>(
      {"masked_select", "masked_select", "index"}, &invalid, &describe,
      {select_bits(), reference_algorithm<MaskedSelectProblem>(&reference)});
  return *op;
}

void nonzero(const NonzeroProblem& problem) { nonzero_op().run(problem); }
void masked_select(const MaskedSelectProblem& problem) { masked_select_op().run(problem); }

}  // namespace cliffless
