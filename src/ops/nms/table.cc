#include "gpu/rows.h"
#include "ops/nms/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<NmsProblem>& nms_op() {
  using namespace suppression;
  static auto* const op = new Op<NmsProblem>(
      {"nms", "torchvision::nms"}, &invalid, &describe,
      gpu::with_rows<&on_gpu>(std::vector{cells(), reference_algorithm(&reference)}));
  return *op;
}

void nms(const NmsProblem& problem) { nms_op().run(problem); }

}  // namespace cliffless
