// The one model of the time that PyTorch's CPU kernels take. A hook only counts the work. The
// estimate picks a problem's first candidate, and measurements correct it.
#pragma once

#include <algorithm>

#include "core/integer.h"
#include "core/parallel.h"
#include "simd/machine.h"

namespace cliffless::adapter {

struct StockWork {
  double cycles;
  double bytes = 0;            // that it reads and writes
  double passes = 1;           // over those
  double other_bytes = 0;      // that it passes over once
  double start = 2e-6;         // seconds, before any of that
  int64_t pieces = INT64_MAX;  // that its threads can share out
  double repeats = 1;          // of the whole

  double seconds() const {
    const double alone =
        cycles * kCycle + passes * memory_seconds(bytes) + memory_seconds(other_bytes);
    return repeats *
           (start + (pieces < workers_for(alone) ? alone / real(pieces) : threaded(alone)));
  }
};

}  // namespace cliffless::adapter
