#pragma once

#include <atomic>
#include <cstdint>

namespace cliffless {

// Work that no op should wait for. It runs on a thread of its own, which exists only while there is
// something to do. A Chore is never destroyed, and a forked child starts with none pending.
class Chore {
 public:
  // `work` returns whether it wants to run again.
  Chore(double delay_seconds, bool (*work)()) : delay_seconds_(delay_seconds), work_(work) {}

  // Has the work run after the delay. If no thread can be started, the next request tries again.
  void request();

 private:
  ~Chore() = default;
  void loop();

  const double delay_seconds_;
  bool (*const work_)();
  std::atomic<bool> requested_{false};
  std::atomic<int64_t> thread_in_{-1};  // as platform::forks() of the process that has the thread
};

}  // namespace cliffless
