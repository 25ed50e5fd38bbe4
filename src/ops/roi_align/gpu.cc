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
  if (!queue.is_cuda()) check_boxes(p);
  const Points points(p.input, p.boxes.size[0], p.output.size[2] * p.output.size[3]);
  queue.launch(
      Program("roi_align", p.input.dtype), "pool", points.threads,
      {in(p.input), in(p.boxes), out(p.output), points, real_for(p.input.dtype, p.spatial_scale),
       integer(std::max<int64_t>(p.sampling_ratio, 0)), integer(p.aligned ? 1 : 0)});
}

}  // namespace

gpu::Method<RoiAlignProblem> on_gpu() { return {&refuse, &cost, &run}; }

}  // namespace cliffless::roi
