#include "ops/conv/problem.h"
#include "ops/ops.h"

namespace cliffless {
namespace {

using namespace convolution;

template <Method (*kMethod)()>
Algorithm<ConvProblem> row() {
  return {kMethod().name,
          [](const ConvProblem& p) { return kMethod().refuse(Correlation(p)); },
          [](const ConvProblem& p) { return kMethod().estimate(Correlation(p)); },
          [](const ConvProblem& p) { kMethod().run(Correlation(p)); },
          RunsOn::kCpu,
          kMethod().is_local};
}

}  // namespace

Op<ConvProblem>& conv_backward_weight_op() {
  static auto* const op = new Op<ConvProblem>({"conv_backward_weight", "convolution_backward"},
                                              &invalid, &describe_backward,
                                              {
                                                  row<&weight::direct>(),
                                                  row<&weight::gemm>(),
                                                  row<&weight::depthwise>(),
                                                  row<&weight::winograd<4>>(),
                                                  row<&weight::winograd<6>>(),
                                                  reference_algorithm(&reference_backward_weight),
                                              },
                                              &exact_backward_weight);
  return *op;
}

void conv_backward_weight(const ConvProblem& problem) { conv_backward_weight_op().run(problem); }

}  // namespace cliffless
