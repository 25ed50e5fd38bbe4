#include "ops/distance/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<DistanceProblem>& distance_op() {
  using namespace distances;
  static auto* const op = new Op<DistanceProblem>(
      {.name = "distance", .serves = "_cdist_forward", .is_cheap = true}, &invalid, &describe,
      {tiled(), reference_algorithm(&reference)}, &exact);
  return *op;
}

}  // namespace cliffless
