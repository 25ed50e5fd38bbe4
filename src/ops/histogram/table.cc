#include "ops/histogram/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<HistogramProblem>& histogram_op() {
  using namespace binning;
  static auto* const op = new Op<HistogramProblem>(
      {.name = "histogram", .serves = "histc", .serves_in_part = "bincount", .is_cheap = true},
      &invalid, &describe, {tally(), reference_algorithm(&reference)}, &exact);
  return *op;
}

}  // namespace cliffless
