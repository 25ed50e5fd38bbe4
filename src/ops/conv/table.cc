#include "ops/conv/algorithms.h"
#include "ops/conv/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<ConvProblem>& conv_op() {
  using namespace convolution;
  static auto* const op = new Op<ConvProblem>("conv", &invalid, &describe,
                                              {
                                                  direct(),
                                                  reference_algorithm(&reference),
                                              });
  return *op;
}

void conv(const ConvProblem& problem) { conv_op().run(problem); }

}  // namespace cliffless
