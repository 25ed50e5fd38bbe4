#include "core/layout.h"
#include "gpu/rows.h"
#include "ops/ops.h"
#include "ops/roi_align/algorithms.h"
#include "ops/roi_align/problem.h"

namespace cliffless {

using namespace roi;

Op<RoiAlignProblem>& roi_align_op() {
  static auto* const op = new Op<RoiAlignProblem>(
      "roi_align",
      [](const RoiAlignProblem& p) {
        return is_contiguous(p.output) ? invalid(p) : "the output must be contiguous";
      },
      &describe,
      gpu::with_rows<&on_gpu>(std::vector{channels(), lowering_algorithm<RoiAlignProblem>(),
                                          reference_algorithm(&reference)}),
      &exact);
  return *op;
}

Op<RoiAlignProblem>& roi_align_backward_op() {
  static auto* const op =
      new Op<RoiAlignProblem>("roi_align_backward", &invalid, &describe,
                              {channels_backward(), lowering_algorithm<RoiAlignProblem>(),
                               reference_algorithm(&reference_backward)},
                              &exact_backward);
  return *op;
}

void roi_align(const RoiAlignProblem& problem) { roi_align_op().run(problem); }
void roi_align_backward(const RoiAlignProblem& problem) { roi_align_backward_op().run(problem); }

}  // namespace cliffless
