#include "ops/grid_sample/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::sampling {
namespace {

constexpr const char* kModes[] = {"bilinear", "nearest", "bicubic", "unknown"};
constexpr const char* kPaddings[] = {"zeros", "border", "reflection", "unknown"};

Refusal check(const GridSampleProblem& p) {
  const int axes = axes_of(p);
  if (axes != 2 && axes != 3) return "the input must be N x C x H x W or N x C x D x H x W";
  if (const Refusal reason = check_images(p.input, p.output)) return reason;
  if (p.grid.present() == p.theta.present()) return "give either a grid or theta";
  View points = axes == 2 ? permuted(p.output, {0, 2, 3, 1}) : permuted(p.output, {0, 2, 3, 4, 1});
  points.size[axes + 1] = axes;
  if (p.grid.present() && !same_shape(p.grid, points))
    return "the grid must be N x the output's spatial sizes x one coordinate for each";
  if (p.theta.present() && (axes != 2 || !has_shape(p.theta, {p.input.size[0], 2, 3})))
    return "theta must be N x 2 x 3, for images";
  if (p.interpolation > Interpolation::kBicubic || p.padding > Padding::kReflection)
    return "the mode or the padding is unknown";
  return check_operands({&p.input, &p.grid, &p.theta, &p.output});
}

}  // namespace

Refusal invalid(const GridSampleProblem& p) {
  return is_contiguous(p.output) ? check(p) : "the output must be contiguous";
}

Refusal invalid(const GridSampleBackwardProblem& p) {
  if (p.forward.theta.present()) return "the gradients need a grid";
  if (!p.grad_input.present() && !p.grad_grid.present()) return "no gradient is asked for";
  const auto fits = [](const View& gradient, const View& of) {
    return !gradient.present() || (same_shape(gradient, of) && is_contiguous(gradient));
  };
  if (!fits(p.grad_input, p.forward.input) || !fits(p.grad_grid, p.forward.grid))
    return "each gradient must be contiguous, with its tensor's shape";
  if (const Refusal reason = check(p.forward)) return reason;
  return check_operands({&p.forward.input, &p.grad_input, &p.grad_grid});
}

Refusal refuse_large_image(const View& images) {
  int64_t span = 0, side = 0;
  for (int dim = 2; dim < images.rank; ++dim) {
    span += (images.size[dim] - 1) * std::abs(images.stride[dim]);
    side = std::max(side, images.size[dim]);
  }
  return span < INT32_MAX - 16 && side < 1 << 22
             ? nullptr
             : "one image spans 2^31 elements, or has a side of 2^22";
}

void describe(const GridSampleBackwardProblem& p, Key& key) {
  describe(p.forward, key);
  key.word(" grad_layout=", layout_class(p.forward.output))
      .flag(" grad_input", p.grad_input.present())
      .flag(" grad_grid", p.grad_grid.present());
}

void describe(const GridSampleProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, kAllButChannels)
      .numbers(" size=", spatial_sizes(p.output), Key::kAll)
      .word(" mode=", kModes[std::min(static_cast<int>(p.interpolation), 3)])
      .word(" padding=", kPaddings[std::min(static_cast<int>(p.padding), 3)])
      .flag(" align_corners", p.align_corners)
      .word(" layout=", layout_class(p.input));
  if (p.grid.present() && !is_contiguous(p.grid)) key.word(" grid_layout=", layout_class(p.grid));
}

}  // namespace cliffless::sampling
