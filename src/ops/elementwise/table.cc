#include "ops/elementwise/problem.h"
#include "ops/ops.h"

namespace cliffless {
namespace {

Op<ElementwiseProblem>* make_op(const char* name) {
  using namespace elementwise;
  return new Op<ElementwiseProblem>(name, &invalid, &describe,
                                    {tiled(), reference_algorithm(&reference)}, &exact);
}

}  // namespace

// Three ops, so that each can be excluded alone.
Op<ElementwiseProblem>& copy_op() {
  static auto* const op = make_op("copy");
  return *op;
}

Op<ElementwiseProblem>& activation_op() {
  static auto* const op = make_op("activation");
  return *op;
}

Op<ElementwiseProblem>& elementwise_op() {
  static auto* const op = make_op("elementwise");
  return *op;
}

}  // namespace cliffless
