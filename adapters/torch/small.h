// Ops that programs call all the time, mostly on tensors that stock handles well. Their hooks turn
// such calls away in a few comparisons, and those calls are not counted.
#pragma once

#include <ATen/core/TensorBody.h>

#include "settings.h"

namespace cliffless::adapter {

// Stock fills its vectors from rows of this length on.
inline constexpr int64_t kLongRow = 16;

inline bool is_small(const at::Tensor& t) {
  return t.numel() < least_elements.load(std::memory_order_relaxed);
}
template <class Argument>
  requires(!std::is_convertible_v<Argument, at::Tensor>)
bool is_small(const Argument& /*argument*/) {
  return true;
}

}  // namespace cliffless::adapter
