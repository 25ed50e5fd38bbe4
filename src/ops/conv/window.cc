#include "ops/conv/window.h"

#include <algorithm>
#include <cstring>

#include "core/element.h"
#include "engines/move/copy.h"
#include "simd/machine.h"

namespace cliffless::convolution {

WindowLayout::WindowLayout(const View& source, const std::array<Axis, 3>& source_axes,
                           WindowOrder order, const Block& largest, int64_t groups,
                           int64_t channels)
    : input(source),
      axes(source_axes),
      shape{nullptr, compute_dtype(source.dtype), 6, {groups, channels, largest.batch.count}} {
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = axes[i];
    const int64_t count = largest.spatial[i].count;
    const int64_t reach = axis.reach({0, count}).count;
    const bool adjacent = order == WindowOrder::kAdjacentOutputs && i == 2 && axis.stride > 1;
    spans[i] = adjacent || axis.taps * count < reach
                   ? Span{axis.taps * count, 1, count, true}
                   : Span{reach, axis.stride, axis.dilation, false};
    shape.size[kDepth + i] = spans[i].extent;
  }

  const int64_t lanes = machine().lanes(shape.dtype);
  int64_t stride = 1;
  const auto place = [&](std::initializer_list<int> dims) {
    for (const int dim : dims) {
      shape.stride[dim] = stride;
      stride *= shape.size[dim];
    }
  };
  if (order == WindowOrder::kChannelsLast || order == WindowOrder::kGroupsLast) {
    const bool by_groups = order == WindowOrder::kGroupsLast;
    place({by_groups ? kGroup : kChannel});
    stride = round_up(stride, lanes);
    place({by_groups ? kChannel : kGroup});
    if (stride >= 16 * lanes) stride = spread_pitch(stride, shape.dtype);
    place({kWidth, kHeight, kDepth, kBatch});
  } else {
    place({kWidth, kHeight, kDepth, kBatch});
    stride = spread_pitch(stride, shape.dtype);
    place({kChannel, kGroup});
  }
  elements = stride + lanes;
}

WindowLayout::WindowLayout(const View& source, const std::array<Axis, 3>& source_axes)
    : input(source), axes(source_axes), shape(source), elements(0) {
  for (int i = 0; i < 3; ++i) spans[i] = {axes[i].in, axes[i].stride, axes[i].dilation, false};
}

View WindowLayout::outputs(const Block& block) const {
  View view{nullptr, shape.dtype, 4, {block.batch.count}, {shape.stride[kBatch]}};
  for (int i = 0; i < 3; ++i) {
    view.size[i + 1] = block.spatial[i].count;
    view.stride[i + 1] = spans[i].out_step * shape.stride[kDepth + i];
  }
  return view;
}

View WindowLayout::taps(int64_t channels) const {
  View view{nullptr, shape.dtype, 4, {channels}, {shape.stride[kChannel]}};
  for (int i = 0; i < 3; ++i) {
    view.size[i + 1] = axes[i].taps;
    view.stride[i + 1] = spans[i].tap_step * shape.stride[kDepth + i];
  }
  return view;
}

double WindowLayout::seconds() const {
  View to = shape;
  View from = input;
  double copies = 1;
  for (int i = 0; i < 3; ++i) {
    int64_t& size = to.size[kDepth + i];
    size = std::min(spans[i].unfolded ? spans[i].tap_step : size, axes[i].in);
    if (!spans[i].unfolded) continue;
    copies *= real(axes[i].taps);
    from.stride[kDepth + i] *= axes[i].stride;
  }
  from.size = to.size;
  return copies * copy_seconds(to, from) + real(elements / machine().lanes(to.dtype)) * kCycle;
}

Window::Window(const WindowLayout& layout)
    : layout_(layout), bytes_(layout.elements * size_of(layout.shape.dtype)), memory_(bytes_) {}

// Filling writes only what is inside the input, so zeros last while the padding lies where it did.
// The first time, unused lanes must lose whatever they held: a denormal there would be slow.
void Window::clear_padding(const Block& block) {
  const std::array padding = padding_of(layout_.axes, block);
  // An axis that has lost its padding is overwritten anyway.
  bool stale = !cleared_;
  for (int i = 0; i < 3; ++i)
    stale |= padding[i].before + padding[i].after > 0 && padding[i] != padding_[i];
  if (stale) std::memset(memory_.data(), 0, bytes_);
  cleared_ = true;
  padding_ = padding;
}

void Window::fill(const Block& block, Range groups, Range channels) {
  clear_padding(block);
  std::array<Runs, 3> runs;
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = layout_.axes[i];
    const int64_t pitch = layout_.spans[i].tap_step * layout_.shape.stride[kDepth + i];
    runs[i] = layout_.spans[i].unfolded ? Runs{axis, block.spatial[i], axis.taps, pitch}
                                        : Runs{{.in = axis.in}, axis.reach(block.spatial[i])};
  }
  copy_runs(view(), layout_.input, block.batch, groups, channels, runs);
}

void Window::repeat_edges(const Block& block) {
  const View all = view();
  for (int i = 1; i < 3; ++i) {
    const Axis& axis = layout_.axes[i];
    const Range reach = axis.reach(block.spatial[i]);
    const int64_t inside = axis.in - reach.first, beyond = reach.end() - axis.in;
    if (beyond <= 0 || axis.reach({0, axis.out}).end() > axis.in || inside <= 0) continue;
    copy(all.sliced(kDepth + i, inside, beyond), all.sliced(kDepth + i, inside - 1, beyond, 0));
  }
}

}  // namespace cliffless::convolution
