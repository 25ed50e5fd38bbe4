#include "ops/roi_align/problem.h"

#include <sstream>

#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::roi {
namespace {

constexpr double kMostSamples = 1 << 24;

template <class T>
const char* fault_of(const RoiAlignProblem& p, int64_t box) {
  // The index is truncated, so -0.5 is image 0.
  if (const double image = box_value(p, box, 0);
      !(image > -1 && image < static_cast<double>(p.input.size[0]))) {
    return "names an image that is not in the batch";
  }
  for (int axis = 0; axis < 2; ++axis) {
    const Samples<T> samples(p, box, axis);
    if (!std::isfinite(box_value(p, box, 4 - axis)) || !std::isfinite(samples.start) ||
        !std::isfinite(samples.length)) {
      return "has a corner that is not finite once it is scaled";
    }
    if (samples.count * static_cast<T>(p.output.size[axis + 2]) > kMostSamples)
      return "needs over 2^24 samples along one side";
  }
  return nullptr;
}

}  // namespace

Refusal invalid(const RoiAlignProblem& p) {
  if (p.input.rank != 4) return "the input must be N x C x H x W";
  if (p.boxes.rank != 2 || p.boxes.size[1] != 5) return "the boxes must be K x 5";
  if (p.output.rank != 4 || p.output.size[0] != p.boxes.size[0] ||
      p.output.size[1] != p.input.size[1]) {
    return "the output must be K x C x bins down x bins across";
  }
  return check_operands({&p.input, &p.boxes, &p.output});
}

void describe(const RoiAlignProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, kAllButChannels)
      .numbers(" boxes=", {p.boxes.size.data(), 1}, Key::kAll)
      .numbers(" size=", spatial_sizes(p.output))
      .number(" sampling_ratio=", std::max<int64_t>(p.sampling_ratio, 0))
      .word(" layout=", layout_class(p.input));
}

void check_boxes(const RoiAlignProblem& p) {
  const auto fault = p.input.dtype == DType::kFloat64 ? &fault_of<double> : &fault_of<float>;
  for (int64_t box = 0; box < p.boxes.size[0]; ++box) {
    const char* const reason = fault(p, box);
    if (reason == nullptr) continue;
    std::ostringstream text;
    text << "roi_align: box " << box << ' ' << reason << ": (image, x1, y1, x2, y2) is (";
    for (int i = 0; i < 5; ++i) text << box_value(p, box, i) << (i < 4 ? ", " : ")");
    text << ", spatial_scale is " << p.spatial_scale << " and the batch size is "
         << p.input.size[0];
    throw Error(text.str());
  }
}

}  // namespace cliffless::roi
