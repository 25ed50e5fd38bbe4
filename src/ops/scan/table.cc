#include "ops/ops.h"
#include "ops/scan/problem.h"

namespace cliffless {

Op<ScanProblem>& scan_op() {
  using namespace scanning;
  static auto* const op = new Op<ScanProblem>(
      {.name = "scan",
       .serves = "cumsum cumprod cummax cummin _logcumsumexp",
       .is_cheap = true,
       .functions = {std::begin(ScanProblem::kNames), std::end(ScanProblem::kNames)}},
      &invalid, &describe, {columns(), reference_algorithm(&reference)}, &exact);
  return *op;
}

}  // namespace cliffless
