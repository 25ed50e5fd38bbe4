#include "simd/ahead.h"

#include "core/integer.h"
#include "core/layout.h"

namespace cliffless {
namespace {

constexpr int64_t kLine = 64;

}  // namespace

Ahead Ahead::range(const void* data, int64_t bytes) {
  constexpr int64_t kLines = 9;
  return {static_cast<const char*>(data), kLines * kLine, kLines, ceil_div(bytes, kLines * kLine)};
}

Ahead Ahead::of(const View& view) {
  View forward = view;
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.stride[dim] < 0) forward = forward.sliced(dim, view.size[dim] - 1, view.size[dim], -1);
  }
  const LoopNest<1> nest({&forward});
  if (nest.depth > 2 || nest.loops[0].stride[0] != 1) return {};
  const int64_t element = size_of(view.dtype);
  const int64_t run = nest.loops[0].size * element;
  const auto [runs, pitch] = nest.loops[1];
  if (pitch[0] * element <= run + kLine)
    return range(forward.data, (runs - 1) * pitch[0] * element + run);
  return {forward.as<char>(), pitch[0] * element, ceil_div(run, kLine) + 1, runs};
}

Ahead Ahead::over(int64_t steps) const {
  if (runs == 0 || pitch != lines * kLine) return *this;
  const int64_t count = ceil_div(runs * lines, steps);
  return {at, count * kLine, count, ceil_div(runs * lines, count)};
}

}  // namespace cliffless
