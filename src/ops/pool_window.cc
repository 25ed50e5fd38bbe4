#include "ops/pool_window.h"

#include "core/integer.h"

namespace cliffless {
namespace {

bool has_pooled_sizes(const PoolWindow& window, const View& input, const View& output,
                      bool ceil_mode) {
  for (int dim = 2; dim < std::min(input.rank, 5); ++dim) {
    const int64_t size = pooled_size(window, dim - 2, input.size[dim], ceil_mode);
    if (size == 0 || size != output.size[dim]) return false;
  }
  return true;
}

}  // namespace

int64_t pooled_size(const PoolWindow& w, int axis, int64_t inputs, bool ceil_mode) {
  const auto [least, most] = std::minmax({w.size[axis], w.stride[axis], w.dilation[axis]});
  const int64_t padding = w.padding[axis];
  const int64_t stride = w.stride[axis];
  if (least < 1 || most > INT32_MAX || padding < 0 || padding > w.size[axis] / 2) return 0;
  const int64_t room = inputs + 2 * padding - w.dilation[axis] * (w.size[axis] - 1) - 1;
  if (!ceil_mode) return std::max<int64_t>(floor_div(room, stride) + 1, 0);
  // The last window must start before the padding.
  const int64_t last = ceil_div(room, stride);
  return std::max<int64_t>(last * stride < inputs + padding ? last + 1 : last, 0);
}

Refusal check_window(const PoolWindow& window, const View& input, const View& output) {
  return has_pooled_sizes(window, input, output, false) ||
                 has_pooled_sizes(window, input, output, true)
             ? nullptr
             : "the window is invalid, or does not give the output's size";
}

void describe_window(const PoolWindow& window, const View& input, const View& output, Key& key) {
  const size_t axes = std::clamp(input.rank - 2, 0, 3);
  key.numbers(" window=", {window.size.data(), axes})
      .numbers(" stride=", {window.stride.data(), axes})
      .numbers(" padding=", {window.padding.data(), axes});
  if (window.dilation != PoolWindow().dilation)
    key.numbers(" dilation=", {window.dilation.data(), axes});
  key.flag(" ceil_mode", !has_pooled_sizes(window, input, output, false));
}

}  // namespace cliffless
