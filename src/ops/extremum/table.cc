#include "ops/extremum/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<ExtremumProblem>& extremum_op() {
  using namespace extremum;
  static auto* const op = new Op<ExtremumProblem>("extremum", &invalid, &describe,
                                                  {rows(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
