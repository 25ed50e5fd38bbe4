#include "gpu/queue.h"
#include "ops/roi_align/problem.h"
#include "simd/machine.h"

namespace cliffless::roi {
namespace {

using namespace gpu;

Refusal refuse(const RoiAlignProblem& p, Features has) {
  if (p.sampling_ratio > 1 << 24) return "the sampling ratio is over 2^24";
  return refuse_tensors({&p.input, &p.boxes, &p.output}, has);
}

Method<RoiAlignProblem>::Cost cost(const RoiAlignProblem& p) {
  const double samples = p.sampling_ratio > 0 ? real(p.sampling_ratio * p.sampling_ratio) : 6;
  return {bytes_of(p.input) + bytes_of(p.output), 16 * samples * real(p.output.elements())};
}

void run(Queue& queue, const RoiAlignProblem& p) {
  if (queue.dialect() == Dialect::kOpenCl) check_boxes(p);
  const Points points(p.input, p.boxes.size[0], p.output.size[2] * p.output.size[3]);
  queue.launch(
      Program("roi_align", p.input.dtype), "pool", points.threads,
      {in(p.input), in(p.boxes), out(p.output), points, real_for(p.input.dtype, p.spatial_scale),
       integer(std::max<int64_t>(p.sampling_ratio, 0)), integer(p.aligned ? 1 : 0)});
}

// A group has a square of this many pixels a side, in this many channels.
constexpr int64_t kSide = 16, kSlab = 8;

int64_t groups_backward(const RoiAlignProblem& p) {
  const Extents& size = p.input.size;
  return size[0] * ceil_div(size[1], kSlab) * ceil_div(size[2], kSide) * ceil_div(size[3], kSide);
}

Refusal refuse_backward(const RoiAlignProblem& p, Features has) {
  if (const Refusal reason = refuse(p, has)) return reason;
  return groups_backward(p) > INT32_MAX / kGroup ? "there are too many small images" : nullptr;
}

void run_backward(Queue& queue, const RoiAlignProblem& p) {
  if (queue.dialect() == Dialect::kOpenCl) check_boxes(p);
  const Extents& size = p.input.size;
  queue.launch(Program("roi_align_backward", p.input.dtype, {{"SIDE", kSide}, {"SLAB", kSlab}}),
               "spread", groups_backward(p) * kGroup,
               {in(p.output), in(p.boxes), out(p.input), Divisor(ceil_div(size[3], kSide)),
                Divisor(ceil_div(size[2], kSide)), Divisor(ceil_div(size[1], kSlab)),
                real_for(p.input.dtype, p.spatial_scale),
                integer(std::max<int64_t>(p.sampling_ratio, 0)), integer(p.aligned ? 1 : 0)});
}

}  // namespace

gpu::Method<RoiAlignProblem> on_gpu() { return {&refuse, &cost, &run}; }
gpu::Method<RoiAlignProblem> backward_on_gpu() { return {&refuse_backward, &cost, &run_backward}; }

}  // namespace cliffless::roi
