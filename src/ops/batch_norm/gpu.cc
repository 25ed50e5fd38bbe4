#include <bit>

#include "core/element.h"
#include "core/layout.h"
#include "gpu/queue.h"
#include "ops/batch_norm/problem.h"
#include "simd/machine.h"

namespace cliffless::normalization {
namespace {

using namespace gpu;

constexpr int64_t kElementsPerThread = 4;
constexpr int64_t kLeastValuesPerThread = 8;
constexpr int64_t kTableColumns = 5;

// View `which` of the nest, with the nest's loops as its dimensions.
template <int kViews>
View looped(const LoopNest<kViews>& nest, int which, View view) {
  view.rank = std::max(nest.depth, 1);
  for (int dim = 0; dim < view.rank; ++dim) {
    view.size[dim] = nest.loops[view.rank - 1 - dim].size;
    view.stride[dim] = nest.loops[view.rank - 1 - dim].stride[which];
  }
  return view;
}

bool is_mixed(const BatchNormProblem& p) {
  return std::ranges::any_of(
      std::array{&p.weight, &p.bias, &p.running_mean, &p.mean, &p.invstd},
      [&](const View* view) { return view->present() && view->dtype != p.input.dtype; });
}

// The table of each channel's coefficients.
View coefficients(Queue& queue, const Program& program, const BatchNormProblem& p) {
  const DType dtype = compute_dtype(p.input.dtype);
  const int64_t channels = p.input.size[1], count = p.input.elements() / channels;
  const Argument values = layout_of(looped(LoopNest<1>({&p.input}, 1), 0, p.input));
  const int64_t most_lanes = !p.training                               ? kGroup
                             : fastest_dim(p.input) == 1 || count < 32 ? 32
                                                                       : 1;
  const int64_t lanes =
      std::min<int64_t>(most_lanes, static_cast<int64_t>(std::bit_ceil<uint64_t>(channels)));
  const int64_t blocks = ceil_div(channels, lanes);
  int64_t splits = 0;
  View partial;
  if (p.training) {
    splits = std::min(ceil_div(kEnoughThreads, blocks * kGroup),
                      ceil_div(count, kGroup / lanes * kLeastValuesPerThread));
    partial = queue.scratch(dtype, 3 * splits * channels);
    queue.launch(program, "measure", blocks * splits * kGroup,
                 {in(p.input), values, integer(count), integer(lanes), integer(splits),
                  out_vector(partial)});
  }
  const View table = queue.scratch(dtype, kTableColumns * channels);
  queue.launch(
      program, "conclude", blocks * kGroup,
      {in(p.input), values, integer(count), integer(lanes), integer(splits), in_vector(partial),
       in_vector(p.weight), in_vector(p.bias), in_vector(p.training ? View{} : p.running_mean),
       in_vector(p.training ? View{} : p.running_var), real_for(dtype, p.eps), out_vector(table),
       out_vector(p.mean), out_vector(p.invstd)});
  return table;
}

void run(Queue& queue, const BatchNormProblem& p) {
  const Program program(
      "batch_norm", p.input.dtype,
      {{"MIXED", is_mixed(p)},
       {"ELEMENTS_PER_THREAD", kElementsPerThread},
       {"SAVES_VARIANCE", queue.dialect() == Dialect::kMetal && metal_saves_variance}});
  const View table = coefficients(queue, program, p);
  View channel_of = p.input;
  channel_of.stride = {0, 1};
  const LoopNest<3> nest({&p.output, &p.input, &channel_of});
  const int64_t elements = p.input.elements(), channels = p.input.size[1];
  const double count = real(elements / channels);
  const auto moved = [&](const View& running) {
    return Argument::vector(p.training ? running : View{}, Argument::Access::kUpdate);
  };
  queue.launch(program, "normalize_values",
               std::max(ceil_div(elements, kElementsPerThread), channels),
               {in(looped(nest, 1, p.input)), out(looped(nest, 0, p.output)),
                layout_of(looped(nest, 2, channel_of)), integer(elements), integer(channels),
                in_vector(table), moved(p.running_mean), moved(p.running_var),
                real_for(table.dtype, p.momentum), real_for(table.dtype, count / (count - 1))});
}

}  // namespace

std::atomic<bool> metal_saves_variance{false};

gpu::Method<BatchNormProblem> on_gpu() {
  return {[](const BatchNormProblem& p, Features has) {
            if (p.input.size[1] > 1 << 24) return "there are over 2^24 channels";
            return refuse_tensors(
                {&p.input, &p.output, &p.weight, &p.bias, &p.running_mean, &p.running_var}, has);
          },
          [](const BatchNormProblem& p) {
            return Method<BatchNormProblem>::Cost{(p.training ? 3 : 2) * bytes_of(p.input)};
          },
          &run};
}

}  // namespace cliffless::normalization
