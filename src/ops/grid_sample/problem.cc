#include "ops/grid_sample/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::sampling {
namespace {

constexpr const char* kModes[] = {"bilinear", "nearest", "bicubic", "unknown"};
constexpr const char* kPaddings[] = {"zeros", "border", "reflection", "unknown"};

bool has_shape(const View& view, std::initializer_list<int64_t> sizes) {
  return std::equal(sizes.begin(), sizes.end(), view.size.begin(), view.size.begin() + view.rank);
}

}  // namespace

Refusal invalid(const GridSampleProblem& p) {
  if (p.input.rank != 4) return "the input must be N x C x H x W";
  const int64_t batch = p.input.size[0];
  const int64_t height = p.output.size[2];
  const int64_t width = p.output.size[3];
  if (p.grid.present() == p.theta.present()) return "give either a grid or theta";
  if (p.grid.present() && !has_shape(p.grid, {batch, height, width, 2})) {
    return "the grid must be N x output height x output width x 2";
  }
  if (p.theta.present() && !has_shape(p.theta, {batch, 2, 3})) return "theta must be N x 2 x 3";
  if (const Refusal reason = check_operands({&p.input, &p.grid, &p.theta, &p.output}))
    return reason;
  if (!has_shape(p.output, {batch, p.input.size[1], height, width}) || !is_contiguous(p.output)) {
    return "the output must be contiguous, with the input's batch and channels";
  }
  if (p.interpolation > Interpolation::kBicubic || p.padding > Padding::kReflection) {
    return "the mode or the padding is unknown";
  }
  return check_full_precision(p.input);
}

void describe(const GridSampleProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, kAllButChannels)
      .numbers(" size=", {&p.output.size[2], 2}, Key::kAll)
      .word(" mode=", kModes[std::min(static_cast<int>(p.interpolation), 3)])
      .word(" padding=", kPaddings[std::min(static_cast<int>(p.padding), 3)])
      .flag(" align_corners", p.align_corners)
      .word(" layout=", layout_class(p.input));
  if (p.grid.present() && !is_contiguous(p.grid)) key.word(" grid_layout=", layout_class(p.grid));
}

}  // namespace cliffless::sampling
