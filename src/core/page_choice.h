// Decides whether a new mapping gets huge pages, by timing the fault of its first huge page.
//
// Huge pages are normally faster: one takes 0.1 ms to fault in, against 1 ms for the same memory in
// small pages. But some virtual machines hand free huge pages back to their host, and getting one
// back takes 5 ms. Small pages stay fast there, as they come from fragments that the guest kept.
#pragma once

#include <atomic>
#include <cstddef>

#include "core/function_ref.h"

namespace cliffless {

class PageChoice {
 public:
  static constexpr double kSlowFault = 2e-3;
  // After a slow fault, this many bytes get small pages. A mapping too large for it gets huge ones.
  static constexpr size_t kSmallPageBytes = size_t{256} << 20;

  // `probe` faults a huge page in, and returns the seconds that this took.
  bool wants_huge_pages(size_t bytes, FunctionRef<double()> probe) {
    if (take(bytes)) return false;
    if (probe() < kSlowFault) return true;
    left_ = kSmallPageBytes;
    return !take(bytes);
  }

 private:
  bool take(size_t bytes) {
    size_t left = left_;
    while (left >= bytes) {
      if (left_.compare_exchange_weak(left, left - bytes)) return true;
    }
    return false;
  }

  std::atomic<size_t> left_{0};
};

}  // namespace cliffless
