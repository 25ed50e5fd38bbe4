#include "core/layout.h"
#include "gpu/rows.h"
#include "ops/ops.h"
#include "ops/roi_align/problem.h"

namespace cliffless {

using namespace roi;

Op<RoiAlignProblem>& roi_align_op() {
  constexpr const char* kOp = "torchvision::roi_align";
  static auto* const op = new Op<RoiAlignProblem>(
      {.name = "roi_align", .serves = kOp, .lowers = kOp},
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
  constexpr const char* kOp = "torchvision::_roi_align_backward";
  static auto* const op = new Op<RoiAlignProblem>(
      {.name = "roi_align_backward", .serves = kOp, .lowers = kOp}, &invalid, &describe,
      gpu::with_rows<&backward_on_gpu>(std::vector{channels_backward(),
                                                   lowering_algorithm<RoiAlignProblem>(),
                                                   reference_algorithm(&reference_backward)}),
      &exact_backward);
  return *op;
}

void roi_align(const RoiAlignProblem& problem) { roi_align_op().run(problem); }
void roi_align_backward(const RoiAlignProblem& problem) { roi_align_backward_op().run(problem); }

}  // namespace cliffless
