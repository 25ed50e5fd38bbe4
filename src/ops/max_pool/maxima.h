// The inner loops of max pooling.
#pragma once

#include <cstdint>
#include <span>

#include "cliffless/view.h"

namespace cliffless::max_pooling {

struct Tap {
  int64_t offset;  // in memory, from the window's start
  int64_t step;    // in the index, likewise
};

// Windows side by side, one to a lane. Values are in the compute dtype.
struct Line {
  const void* from;
  std::span<const Tap> taps;  // in row-major order
  int64_t length;
  void* values;
  int64_t* indices;
  int64_t start;     // the index of the window's start
  int64_t fallback;  // the step to its first tap in the input, which wins if all are -inf
  // If lanes run along a row: what each adds to those two. Readable in whole vectors.
  const int32_t* lane_starts = nullptr;
  const int32_t* lane_fallbacks = nullptr;
};

// Chosen once for the current SIMD target, since lines are short.
using LineKernel = void (*)(const Line&);
LineKernel line_kernel(DType dtype, bool along_row);

}  // namespace cliffless::max_pooling
