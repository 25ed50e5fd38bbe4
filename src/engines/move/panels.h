// Serves ops that move whole slices of one view to slices of another, as index_select does. A
// kernel gets plain matrices, in which each slice is one row.
#pragma once

#include "cliffless/view.h"
#include "core/function_ref.h"
#include "core/integer.h"

namespace cliffless::panels {

// The views have one dtype and one shape, but for their sizes along `dim`.
struct Job {
  View to, from;
  int dim = 0;
  int64_t items = 0;     // parts of the work, no two of which write to one slice
  int64_t slices = 0;    // that they read in all
  bool updates = false;  // whether the kernel reads `to`
  DType dtype;           // in which the kernel sees the values
};

struct Panel {
  void* to;
  const void* from;
  int64_t to_pitch, from_pitch, width;
  Range items;
};

// Slices that do not lie in runs of memory are staged, which needs all of them to fit the cache.
bool can_run(const Job& job);
// On one core.
double seconds(const Job& job);
void run(const Job& job, FunctionRef<void(const Panel&)> kernel);

// Starts to fetch the beginning of a row.
inline void prefetch(const void* row, int64_t bytes) {
  for (int64_t i = 0; i < std::min<int64_t>(bytes, 512); i += 64)
    __builtin_prefetch(static_cast<const char*>(row) + i);
}

}  // namespace cliffless::panels
