#include <cmath>

#include "gpu/queue.h"
#include "ops/nms/problem.h"
#include "simd/machine.h"

namespace cliffless::suppression {
namespace {

using namespace gpu;

// The table of overlaps then takes 128 MB.
constexpr int64_t kMostBoxes = 1 << 15;
constexpr int64_t kWord = 64, kRankedPerGroup = 32;

// torchvision compares with a float64 threshold on the CPU, and with a float32 one on GPUs.
Argument threshold_for(const Queue& queue, const NmsProblem& p) {
  const auto nearest = static_cast<float>(p.iou_threshold);
  if (queue.dialect() != Dialect::kOpenCl) return real_for(p.boxes.dtype, nearest);
  if (p.boxes.dtype == DType::kFloat64) return p.iou_threshold;
  return nearest > p.iou_threshold ? std::nextafter(nearest, -INFINITY) : nearest;
}

Refusal refuse(const NmsProblem& p, Features has) {
  if (p.boxes.size[0] > kMostBoxes) return "there are over 32768 boxes";
  return refuse_tensors({&p.boxes, &p.scores}, has);
}

Method<NmsProblem>::Cost cost(const NmsProblem& p) {
  return {bytes_of(p.boxes), 16 * real(p.boxes.size[0] * p.boxes.size[0])};
}

void run(Queue& queue, const NmsProblem& p) {
  const Program program("nms", p.boxes.dtype, {{"MOST_BOXES", kMostBoxes}});
  const int64_t count = p.boxes.size[0], words = ceil_div(count, kWord);
  const View sorted = queue.scratch(p.boxes.dtype, 4 * count);
  const View order = queue.scratch(DType::kInt32, count);
  const View bits = queue.scratch(DType::kInt64, count * words);
  const View kept = queue.scratch(DType::kInt32, 1 + count);
  queue.launch(program, "rank", ceil_div(count, kRankedPerGroup) * kGroup,
               {in(p.boxes), in_vector(p.scores), out_vector(sorted), out_vector(order)});
  queue.launch(program, "overlap", round_up(count, kGroup) * words,
               {in_vector(sorted), integer(count), integer(words), threshold_for(queue, p),
                out_vector(bits)});
  queue.launch(
      program, "walk", kGroup,
      {in_vector(bits), in_vector(order), integer(count), integer(words), out_vector(kept)});
  View result = View::contiguous(nullptr, DType::kInt64, {queue.read_count(kept)});
  result.data = p.allocate(result);
  queue.launch(program, "widen", result.size[0],
               {in_vector(kept), integer(result.size[0]), out_vector(result)});
}

}  // namespace

gpu::Method<NmsProblem> on_gpu() { return {&refuse, &cost, &run}; }

}  // namespace cliffless::suppression
