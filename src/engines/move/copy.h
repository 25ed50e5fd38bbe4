// Turns awkward strides into full vectors. Kernels pack and unpack their tiles through this.
#pragma once

#include "cliffless/view.h"
#include "core/integer.h"

namespace cliffless {

enum class Stores {
  kCached,
  // Around the cache, for outputs that outgrow it. Call finish_streaming() before the task ends.
  kStreaming,
};

Stores stores_for(const View& output);

// Copies between two views of one shape, on the calling thread. The dtypes are equal, or one is
// float32 and the other a 16-bit float or uint8; what goes to uint8 must be whole and in range. A
// call costs about 50 ns before the first element.
void copy(const View& to, const View& from, Stores stores = Stores::kCached);

// Copies some elements of `from`, counted in row-major order, to an array of `dtype`.
void copy_flat(void* to, DType dtype, const View& from, Range elements);

void fill_zero(const View& view);

// One core's time for that copy, in either direction, with both views in cache.
double copy_seconds(const View& to, const View& from);

// A copy on all threads.
void parallel_copy(const View& to, const View& from);

// Makes this thread's streaming stores visible to other threads.
void finish_streaming();

}  // namespace cliffless
