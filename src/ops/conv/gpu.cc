#include "core/element.h"
#include "core/layout.h"
#include "gpu/queue.h"
#include "ops/conv/problem.h"
#include "simd/machine.h"

namespace cliffless::convolution {
namespace {

using gpu::Divisor, gpu::Features, gpu::Program, gpu::Queue;
using gpu::in, gpu::in_vector, gpu::kGroup, gpu::out;

// More than this is a matrix product, which cuDNN and the CPU's kernels do better.
constexpr int64_t kMostChannels = 16;
constexpr int64_t kLocalBytes = 16 << 10;
constexpr int64_t kOuts = 8, kLanes = 32, kRows = 4;

// Mirrors conv.cl.
struct Plan {
  std::array<int32_t, 3> stride{1, 1, 1}, padding{}, dilation{1, 1, 1};
  Divisor strips, blocks_per_group, block_groups;
  int32_t positions, blocks, outs_per_group;
};

int64_t terms_of(const ConvProblem& p) { return p.weight.elements() / p.weight.size[0]; }

// How many filters fit in local memory.
int64_t room_of(const ConvProblem& p) {
  return kLocalBytes / size_of(compute_dtype(p.input.dtype)) / terms_of(p);
}

Refusal refuse(const ConvProblem& p, Features has) {
  if (p.transposed) return "it does not transpose";
  if (p.weight.size[1] > kMostChannels) return "a group has over 16 input channels";
  if (room_of(p) == 0) return "a filter does not fit in local memory";
  for (int axis = 0; axis < p.input.rank - 2; ++axis) {
    if (std::max({p.stride[axis], p.padding[axis], p.dilation[axis]}) > 1 << 16)
      return "a stride, padding or dilation is over 2^16";
  }
  return refuse_tensors({&p.input, &p.weight, &p.bias, &p.output}, has);
}

gpu::Method<ConvProblem>::Cost cost(const ConvProblem& p) {
  return {bytes_of(p.input) + bytes_of(p.output), 2 * real(p.output.elements() * terms_of(p))};
}

void run(Queue& queue, const ConvProblem& p) {
  const View input = as_volumes(p.input), weight = as_volumes(p.weight),
             output = as_volumes(p.output);
  Plan plan;
  for (int axis = 0, at = 5 - p.input.rank; at < 3; ++axis, ++at) {
    plan.stride[at] = static_cast<int32_t>(p.stride[axis]);
    plan.padding[at] = static_cast<int32_t>(p.padding[axis]);
    plan.dilation[at] = static_cast<int32_t>(p.dilation[axis]);
  }
  const int64_t per_group = weight.size[0] / p.groups;
  const int64_t outs = per_group >= kOuts / 2 && room_of(p) >= kOuts ? kOuts : 1;
  const bool across = outs == 1 && fastest_dim(input) == 1 && p.groups >= 8 && room_of(p) >= kLanes;
  const int64_t lanes = across ? kLanes : 1;
  const bool strips = outs == 1 && weight.size[3] > 1 && output.size[3] >= kRows &&
                      plan.dilation[1] == 1 && plan.stride[1] <= 2;
  const int64_t rows = strips ? kRows : 1;

  plan.strips = Divisor(ceil_div(output.size[3], rows));
  plan.blocks_per_group = Divisor(ceil_div(per_group, outs));
  plan.blocks = static_cast<int32_t>(p.groups * plan.blocks_per_group.value);
  plan.block_groups = Divisor(ceil_div(plan.blocks, lanes));
  plan.positions =
      static_cast<int32_t>(output.size[0] * output.size[2] * plan.strips.value * output.size[4]);
  plan.outs_per_group = static_cast<int32_t>(per_group);
  const Program program("conv", input.dtype,
                        {{"OUTS", outs},
                         {"LANES", lanes},
                         {"ROWS", rows},
                         {"STEP", strips ? plan.stride[1] : 1},
                         {"LOCAL_BYTES", kLocalBytes}});
  queue.launch(program, "convolve",
               round_up(plan.positions * lanes, kGroup) * plan.block_groups.value,
               {in(input), in(weight), in_vector(p.bias), out(output), plan});
}

}  // namespace

gpu::Method<ConvProblem> on_gpu() { return {&refuse, &cost, &run}; }

}  // namespace cliffless::convolution
