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
  const int64_t element = size_of(view.dtype);
  // Loops that skip no cache line make one run.
  int64_t run = element;
  int first = 0;
  for (; first < nest.depth; ++first) {
    const auto [size, stride] = nest.loops[first];
    if (stride[0] * element > run + kLine) break;
    run += (size - 1) * stride[0] * element;
  }
  if (first == 0 || nest.depth > first + 2 || view.elements() == 0) return {};
  if (first == nest.depth) return range(forward.data, run);
  const auto [runs, pitch] = nest.loops[first];
  Ahead ahead{forward.as<char>(), pitch[0] * element, ceil_div(run, kLine) + 1,
              nest.iterations(first)};
  if (nest.depth == first + 2) {
    ahead.plane = runs;
    ahead.jump = (nest.loops[first + 1].stride[0] - runs * pitch[0]) * element;
  }
  return ahead;
}

Ahead Ahead::share(int64_t index, int64_t count) const {
  const int64_t first = runs * index / count;
  Ahead piece = *this;
  piece.at += first * pitch + (done + first) / plane * jump;
  piece.done = (done + first) % plane;
  piece.runs = runs * (index + 1) / count - first;
  return piece;
}

Ahead Ahead::over(int64_t steps) const {
  steps = std::max<int64_t>(steps, 1);
  Ahead spread = *this;
  spread.per_step = ceil_div(runs, steps);
  if (runs == 0 || pitch != lines * kLine || jump != 0) return spread;
  const int64_t count = ceil_div(runs * lines, steps);
  return {at, count * kLine, count, ceil_div(runs * lines, count)};
}

}  // namespace cliffless
