// What an op's problem.h starts from.
#pragma once

#include "cliffless/ops.h"
#include "core/integer.h"
#include "select/op.h"

namespace cliffless {

namespace gpu {
template <class Problem>
struct Method;  // see gpu/queue.h, which CPU kernels have no need to compile
}

// The elements of one channel of one image, in a batch-and-channels view.
inline int64_t plane_of(const View& view) {
  return view.elements() / (view.size[0] * view.size[1]);
}

// Some channels of one image, and a Range of each of the first spatial dimensions.
template <class... Ranges>
View part_of(const View& view, int64_t image, Range channels, Ranges... spatial) {
  View part = view.sliced(0, image, 1).sliced(1, channels.first, channels.count);
  [[maybe_unused]] int dim = 2;
  ((part = part.sliced(dim++, spatial.first, spatial.count)), ...);
  return part;
}

}  // namespace cliffless
