#include "ops/layer/problem.h"
#include "ops/ops.h"

namespace cliffless {

// No hook leads here: only graphs have layers.
Op<LayerProblem>& layer_op() {
  using namespace layers;
  static auto* const op =
      new Op<LayerProblem>({.name = "layer"}, &invalid, &describe,
                           {prepacked(), depthwise(), winograd<4>(), winograd<6>(), unpacked(),
                            reference_algorithm(&reference)},
                           &exact);
  return *op;
}

}  // namespace cliffless
