// Turns awkward strides into full vectors. Kernels pack and unpack their tiles through this.
#pragma once

#include "cliffless/view.h"

namespace cliffless {

enum class Stores {
  kCached,
  // Around the cache, for outputs that outgrow it. Call finish_streaming() before the task ends.
  kStreaming,
};

// Copies between two views of one shape, on the calling thread. The dtypes are equal, or one is
// float32 and the other a 16-bit float. A call costs about 50 ns before the first element.
void copy(const View& to, const View& from, Stores stores = Stores::kCached);

// One core's time for that copy, in either direction, with both views in cache.
double copy_seconds(const View& to, const View& from);

// A copy on all threads.
void parallel_copy(const View& to, const View& from);

// Makes this thread's streaming stores visible to other threads.
void finish_streaming();

}  // namespace cliffless
