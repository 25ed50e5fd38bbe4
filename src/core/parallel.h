// Spreads numbered tasks over the host's threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "core/function_ref.h"

namespace cliffless {

int thread_count();

// How many threads pay for work that takes `seconds` on one.
int workers_for(double seconds);

// One worker's supply of tasks. It works through a contiguous share of its own, which keeps its
// data in its cache from op to op, and then helps with the others' shares.
class Tasks {
 public:
  struct alignas(64) Share {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
  };

  Tasks(std::span<Share> shares, int worker) : shares_(shares), current_(worker) {}

  bool next(int64_t& task) {
    for (; exhausted_ < shares_.size(); ++exhausted_) {
      Share& share = shares_[current_];
      task = share.next.fetch_add(1, std::memory_order_relaxed);
      if (task < share.end) return true;
      current_ = current_ + 1 == shares_.size() ? 0 : current_ + 1;
    }
    return false;
  }

 private:
  std::span<Share> shares_;
  size_t current_;
  size_t exhausted_ = 0;
};

// Runs `body` once on each of up to `workers` threads, so it can set up scratch memory before it
// draws tasks. A result must not depend on which worker ran a task. Exceptions reach the caller.
void parallel(int64_t tasks, int workers, FunctionRef<void(Tasks&)> body);

// The same for tasks that need no scratch memory.
void parallel_each(int64_t tasks, int workers, FunctionRef<void(int64_t)> body);

}  // namespace cliffless
