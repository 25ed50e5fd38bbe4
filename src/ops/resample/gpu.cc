#include "gpu/queue.h"
#include "ops/resample/problem.h"
#include "simd/machine.h"

namespace cliffless::resampling {
namespace {

using namespace gpu;

int64_t taps_of(const ResizeProblem& p) { return p.mode == ResizeMode::kCubic ? 4 : 2; }

Refusal refuse(const ResizeProblem& p, Features has) {
  if (p.input.rank != 4 || p.mode < ResizeMode::kLinear || p.antialias || !is_float(p.input.dtype))
    return "it takes plain bilinear and bicubic resizing of floats only";
  return refuse_tensors({&p.input, &p.output}, has);
}

Method<ResizeProblem>::Cost cost(const ResizeProblem& p) {
  return {bytes_of(p.input) + bytes_of(p.output),
          4 * real(p.output.elements() * taps_of(p) * taps_of(p))};
}

void run(Queue& queue, const ResizeProblem& p) {
  const auto step = [&](int axis) {
    return p.input.dtype == DType::kFloat64 ? Argument(step_along<double>(p, axis))
                                            : Argument(step_along<float>(p, axis));
  };
  const Points points(p.input, p.input.size[0], p.output.size[2] * p.output.size[3]);
  queue.launch(
      Program("resize", p.input.dtype, {{"TAPS", taps_of(p)}}), "resize", points.threads,
      {in(p.input), out(p.output), points, step(0), step(1), integer(p.align_corners ? 1 : 0)});
}

}  // namespace

gpu::Method<ResizeProblem> resize_on_gpu() { return {&refuse, &cost, &run}; }

}  // namespace cliffless::resampling
