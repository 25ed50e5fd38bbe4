#pragma once

#include <algorithm>
#include <cstdint>

#include "core/integer.h"
#include "core/layout.h"

namespace cliffless {

// Brings a view into L2 a few cache lines at a time. A kernel that alternates between copying and
// arithmetic calls step() during the arithmetic, so that the next copy does not wait for memory.
class Prefetcher {
 public:
  Prefetcher() = default;

  // Spreads the view over `steps` calls of step().
  Prefetcher(const View& view, int64_t steps) : nest_({&view}), element_(size_of(view.dtype)) {
    const auto [size, stride] = nest_.loops[0];
    const int64_t step_bytes = stride[0] * element_;
    if (view.elements() == 0 || step_bytes <= 0 || step_bytes > kLine) return;
    base_ = view.as<const char>();
    run_bytes_ = (size - 1) * step_bytes + element_;
    runs_ = nest_.iterations(1);
    per_step_ = ceil_div(runs_ * (ceil_div(run_bytes_, kLine) + 1), std::max<int64_t>(steps, 1));
  }

  void step() {
    for (int64_t left = per_step_; left > 0;) {
      if (at_ >= end_ && !next_run()) return;
      const uintptr_t stop = std::min(end_, at_ + left * kLine);
      for (; at_ < stop; at_ += kLine, --left) {
        __builtin_prefetch(reinterpret_cast<const void*>(at_), 0, 2);  // NOLINT(*-int-to-ptr)
      }
    }
  }

 private:
  static constexpr int64_t kLine = 64;

  bool next_run() {
    if (run_ == runs_) {
      per_step_ = 0;
      return false;
    }
    if (rest_ == 0) {
      start_ = base_ + nest_.offsets(1, run_)[0] * element_;
      rest_ = nest_.loops[1].size;
    } else {
      start_ += nest_.loops[1].stride[0] * element_;
    }
    ++run_;
    --rest_;
    at_ = reinterpret_cast<uintptr_t>(start_) / kLine * kLine;
    end_ = reinterpret_cast<uintptr_t>(start_) + run_bytes_;
    return true;
  }

  LoopNest<1> nest_;
  int64_t element_ = 0;
  const char* base_ = nullptr;
  int64_t run_bytes_ = 0;  // a run is one pass of the innermost loop
  int64_t runs_ = 0;
  int64_t per_step_ = 0;

  int64_t run_ = 0;
  int64_t rest_ = 0;  // runs left in the second loop
  const char* start_ = nullptr;
  uintptr_t at_ = 0;
  uintptr_t end_ = 0;
};

}  // namespace cliffless
