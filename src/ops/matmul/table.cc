#include "ops/matmul/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<MatmulProblem>& matmul_op() {
  using namespace matrices;
  static auto* const op = new Op<MatmulProblem>(
      {"matmul", "mm bmm addmm baddbmm _addmm_activation", "matmul"}, &invalid, &describe,
      {packed(), packed_transposed(), dots(), rows(), packed_pairs(), lanes(), integers(),
       reference_algorithm(&reference)},
      &exact);
  return *op;
}

void matmul(const MatmulProblem& problem) { matmul_op().run(problem); }

}  // namespace cliffless
