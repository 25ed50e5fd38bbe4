// In the boxes' own dtype, since rounding decides the overlaps that are close to the threshold.
#include <algorithm>

#include "ops/nms/problem.h"

namespace cliffless::suppression {
namespace {

template <class T>
double overlap(const View& boxes, int64_t a, int64_t b) {
  const auto at = [&](int64_t box, int i) {
    return boxes.as<T>()[box * boxes.stride[0] + i * boxes.stride[1]];
  };
  const auto common = [&](int i) {
    return std::max(T{0}, std::min(at(a, i + 2), at(b, i + 2)) - std::max(at(a, i), at(b, i)));
  };
  const auto area = [&](int64_t box) {
    return (at(box, 2) - at(box, 0)) * (at(box, 3) - at(box, 1));
  };
  // Each is rounded before it is added.
  const volatile T areas[] = {area(a), area(b), common(0) * common(1)};
  return areas[2] / (areas[0] + areas[1] - areas[2]);
}

}  // namespace

void reference(const NmsProblem& p) {
  const auto iou = p.boxes.dtype == DType::kFloat64 ? &overlap<double> : &overlap<float>;
  std::vector<int64_t> kept;
  for (const int64_t box : ranking(p.scores)) {
    const auto suppresses = [&](int64_t better) {
      return iou(p.boxes, better, box) > p.iou_threshold;
    };
    if (std::none_of(kept.begin(), kept.end(), suppresses)) kept.push_back(box);
  }
  write_result(p, kept);
}

}  // namespace cliffless::suppression
