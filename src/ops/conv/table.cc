// A convolution and its input's gradient have the same table: each is the other, transposed.
#include <algorithm>

#include "engines/move/copy.h"
#include "gpu/rows.h"
#include "ops/conv/problem.h"
#include "ops/ops.h"
#include "simd/machine.h"

namespace cliffless {
namespace {

using namespace convolution;

template <bool kBackward>
Phases phases_of(const ConvProblem& problem) {
  if (!kBackward) return Phases(problem);
  ConvProblem p = problem;
  std::swap(p.input, p.output);
  p.bias = {};
  p.transposed = !p.transposed;
  return Phases(p);
}

void write_bias(const Correlation& c) {
  double zero = 0;
  View bias = c.bias.present() ? c.bias : View{&zero, c.output.dtype};
  bias.rank = c.output.rank;
  bias.size = c.output.size;
  parallel_copy(c.output, bias);
}

template <bool kBackward, Method (*kMethod)()>
Algorithm<ConvProblem> row() {
  return {kMethod().name,
          [](const ConvProblem& p) -> Refusal {
            const Phases phases = phases_of<kBackward>(p);
            for (int64_t i = 0; i < phases.count(); ++i) {
              const Correlation c = phases[i];
              if (const Refusal reason = c.taps() > 0 ? kMethod().refuse(c) : nullptr)
                return reason;
            }
            return nullptr;
          },
          [](const ConvProblem& p) {
            const Phases phases = phases_of<kBackward>(p);
            const int64_t samples = std::min<int64_t>(phases.count(), 9);
            double seconds = 0;
            for (int64_t i = 0; i < samples; ++i) {
              const Correlation c = phases[i * phases.count() / samples];
              seconds += c.taps() > 0 ? kMethod().estimate(c)
                                      : threaded(real(c.output.elements()) * kCycle);
            }
            // Each phase makes a pass of its own over the output's cache lines.
            const double passes = real(std::min<int64_t>(phases.count(), 16) - 1);
            return seconds * real(phases.count()) / real(samples) +
                   threaded(passes * memory_seconds(bytes_of(kBackward ? p.input : p.output)));
          },
          [](const ConvProblem& p) {
            const Phases phases = phases_of<kBackward>(p);
            for (int64_t i = 0; i < phases.count(); ++i) {
              const Correlation c = phases[i];
              c.taps() > 0 ? kMethod().run(c) : write_bias(c);
            }
          },
          RunsOn::kCpu,
          kMethod().is_local};
}

template <bool kBackward>
Op<ConvProblem>* make_op(const Coverage& coverage, void (*definition)(const ConvProblem&)) {
  std::vector table{
      row<kBackward, &direct>(),      row<kBackward, &sliding>(),
      row<kBackward, &gemm>(),        row<kBackward, &unfolded>(),
      row<kBackward, &pointwise>(),   row<kBackward, &depthwise>(),
      row<kBackward, &winograd<4>>(), row<kBackward, &winograd<6>>(),
      row<kBackward, &winograd<8>>(), reference_algorithm(definition),
  };
  if (!kBackward) table = gpu::with_rows<&on_gpu>(table);
  return new Op<ConvProblem>(coverage, &invalid, kBackward ? &describe_backward : &describe, table,
                             kBackward ? &exact_backward_input : &exact);
}

}  // namespace

Op<ConvProblem>& conv_op() {
  static auto* const op = make_op<false>({"conv", "_convolution"}, &reference);
  return *op;
}

Op<ConvProblem>& conv_backward_input_op() {
  static auto* const op =
      make_op<true>({"conv_backward_input", "convolution_backward"}, &reference_backward_input);
  return *op;
}

void conv(const ConvProblem& problem) { conv_op().run(problem); }
void conv_backward_input(const ConvProblem& problem) { conv_backward_input_op().run(problem); }

}  // namespace cliffless
