// Ops that programs call all the time, mostly on tensors that stock handles well. Their hooks turn
// such calls away in a few comparisons, and those calls are not counted.
#pragma once

#include <ATen/core/TensorBody.h>

namespace cliffless::adapter {

// Below this, choosing would cost what a kernel could save.
inline constexpr int64_t kLeastElements = 8192;
// Stock fills its vectors from rows of this length on.
inline constexpr int64_t kLongRow = 16;

inline bool is_small(const at::Tensor& t) { return t.numel() < kLeastElements; }

}  // namespace cliffless::adapter
