// Decides whether fresh memory gets huge pages, by timing the fault of the first one.
//
// A huge page normally takes 0.1 ms to fault in, and the same memory in small pages takes 1 ms. But
// a virtual machine may return its free huge pages to its host, and each then takes 5 ms. Small
// pages stay quick there, because they come from fragments that were not returned.
#pragma once

#include <atomic>
#include <cstddef>

#include "core/function_ref.h"

namespace cliffless {

class PageChoice {
 public:
  static constexpr double kSlowFault = 2e-3;
  // How much gets small pages after a slow fault. A mapping that is larger gets huge ones.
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
