// The samples are those of ops/roi_align/problem.h. Points are boxes x bins down x bins across.
#include <cmath>
#include <numeric>

#include "core/integer.h"
#include "lowering/lowering.h"
#include "lowering/stencil.h"

namespace cliffless::adapter::lowering {
namespace {

// The graph has four gathers for each of a bin's ratio x ratio samples.
constexpr int64_t kLargestRatio = 8;

at::Tensor column_of(const at::Tensor& boxes, int64_t column) {
  return reshaped(picked(boxes, 1, column), {boxes.size(0), 1, 1, 1});
}

// Along the height (axis 0) or the width.
std::vector<Tap> box_taps(const RoiAlignProblem& p, const at::Tensor& boxes, int axis) {
  const double size = real(p.input.size[axis + 2]), ratio = real(p.sampling_ratio);
  const auto corner = [&](int column) {
    return column_of(boxes, column).mul(p.spatial_scale).sub(p.aligned ? 0.5 : 0);
  };
  const at::Tensor start = corner(2 - axis), length = corner(4 - axis).sub(start);
  std::vector<double> bins(p.output.size[axis + 2]);
  std::iota(bins.begin(), bins.end(), 0.0);
  const at::Tensor bin = (p.aligned ? length : length.clamp_min(1)).div(real(std::ssize(bins)));
  const at::Tensor edges =
      start.add(constant_along(bins, axis + 1, 4, boxes.device(), boxes.scalar_type()).mul(bin));

  std::vector<Tap> taps;
  for (int64_t sample = 0; sample < p.sampling_ratio; ++sample) {
    const at::Tensor position = edges.add(bin.mul(real(sample) + 0.5).div(ratio));
    const at::Tensor outside = position.clamp(-1, size).ne(position);
    const at::Tensor inside = position.clamp(0, size - 1);
    const at::Tensor low = inside.floor(), share = inside.sub(low).div(ratio);
    taps.push_back({low.masked_fill(outside, -1), share.neg().add(1 / ratio)});
    taps.push_back({low.add(1).masked_fill(outside, -1), share});
  }
  return taps;
}

// An error would need a round trip, so a box that names no image of the batch gets NaN.
Tap image_tap(const RoiAlignProblem& p, const at::Tensor& boxes) {
  const at::Tensor image = column_of(boxes, 0).trunc();
  const at::Tensor absent = image.clamp(0, p.input.size[0] - 1).ne(image);
  return {image, zeros(image.sizes(), image).add(1).masked_fill(absent, NAN)};
}

}  // namespace

Refusal refuse(const RoiAlignProblem& p) {
  if (p.sampling_ratio <= 0) return "an adaptive sampling ratio has no static shape";
  return p.sampling_ratio > kLargestRatio ? "the sampling ratio is over 8" : nullptr;
}

at::Tensor roi_align(const RoiAlignProblem& p, const at::Tensor& given, const at::Tensor& boxes,
                     bool backward) {
  const at::Tensor wide = widened(boxes);
  Stencil stencil(p.input);
  stencil.add(0, {image_tap(p, wide)});
  for (int axis = 0; axis < 2; ++axis) stencil.add(axis + 2, box_taps(p, wide, axis));
  return finished(
      backward ? stencil.spread(widened(moved(given, 1, 3))) : moved(stencil.blend(given), 3, 1),
      given);
}

}  // namespace cliffless::adapter::lowering
