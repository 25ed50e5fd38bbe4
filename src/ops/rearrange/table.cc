#include "ops/ops.h"
#include "ops/rearrange/problem.h"

namespace cliffless {

Op<RearrangeProblem>& rearrange_op() {
  using namespace rearranging;
  static auto* const op = new Op<RearrangeProblem>(
      {.name = "rearrange",
       .serves = "flip tril triu pixel_shuffle pixel_unshuffle im2col reflection_pad1d "
                 "reflection_pad2d reflection_pad3d "
                 "replication_pad1d replication_pad2d replication_pad3d",
       .is_cheap = true,
       .functions = {std::begin(RearrangeProblem::kNames), std::end(RearrangeProblem::kNames)}},
      &invalid, &describe, {tiled(), reference_algorithm(&reference)});
  return *op;
}

}  // namespace cliffless
