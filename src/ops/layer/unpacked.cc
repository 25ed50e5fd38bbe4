// The kernels of `matmul` and `conv`, which read the weights where they lie, and then a pass for
// the epilogue.
#include "core/layout.h"
#include "ops/layer/problem.h"
#include "ops/ops.h"
#include "simd/machine.h"

namespace cliffless::layers {
namespace {

// Winograd has rows of its own here, which `exclude` and deterministic algorithms can bar.
template <class Problem>
typename Op<Problem>::Choice best_local(const Op<Problem>& op, const Problem& problem) {
  return op.best(problem, op.not_local | op.excluded_candidates);
}

// Calls use(op, problem) for each of the weights.
template <class Use>
void for_each_part(const LayerProblem& p, const Use& use) {
  for (size_t part = 0; part < p.weights.size(); ++part) {
    const ConvProblem c = convolution_of(p, part);
    if (p.is_linear()) {
      use(matmul_op(), MatmulProblem{permuted(c.input, {0, 1}),
                                     permuted(c.weight, {1, 0}),
                                     {},
                                     permuted(c.output, {0, 1})});
    } else {
      use(conv_op(), c);
    }
  }
}

double estimate(const LayerProblem& p) {
  // It would do the work of `prepacked` and pack as well, so a trial could only cost time.
  const bool is_product = p.taps() == 1 && p.groups == 1 && p.input.stride[1] == 1;
  if (p.prepared != nullptr && is_product && p.pixels() > 4) return kNever;
  double seconds = threaded(2 * memory_seconds(bytes_of(p.output)));
  for_each_part(p,
                [&](const auto& op, const auto& part) { seconds += best_local(op, part).seconds; });
  return std::max(seconds, seconds_with_form(p, 0, 1.5 * real(p.output.size[1] * p.depth())) *
                               (p.prepared != nullptr ? 1 : 0));
}

void run(const LayerProblem& p) {
  for_each_part(
      p, [](const auto& op, const auto& part) { best_local(op, part).algorithm->run(part); });
  finish(p);
}

}  // namespace

Algorithm<LayerProblem> unpacked() {
  return {"unpacked", &accept_all<LayerProblem>, &estimate, &run};
}

}  // namespace cliffless::layers
