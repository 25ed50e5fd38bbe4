// The memory pool. A fresh large tensor costs more in page faults than in arithmetic, so freed
// blocks are kept, joined with their neighbours, and handed out again.
//
// NumPy and other processes cannot use what the pool keeps. So it keeps little at first, keeps more
// if the program asks again for memory that went back to the system, and releases idle memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "core/chore.h"
#include "core/gaps.h"

namespace cliffless {

class Pool {
 public:
  // Below this, malloc reuses memory well.
  static constexpr size_t kSmallestBlock = size_t{64} << 10;

  // The free memory that the pool may keep before the program has shown a need for more. Also, live
  // plus kept memory may exceed the peak by this much or by a quarter, whichever is more.
  static constexpr size_t kLeastRoom = size_t{64} << 20;

  struct Usage {
    size_t live = 0;  // handed out now
    size_t peak = 0;  // the most that was ever handed out at once
    size_t kept = 0;  // free and held for reuse: at most `cap`, and see room()
    size_t cap = 0;
  };

  // While a Filling exists, its thread promises to write every byte of the blocks it allocates.
  // They can then have huge pages without wasting memory.
  class Filling {
   public:
    Filling();
    ~Filling();
    Filling(const Filling&) = delete;
    Filling& operator=(const Filling&) = delete;
  };

  // An eighth of RAM or of the cgroup limit, 2 GiB at most.
  static size_t default_cap();

  // The process's pool. It is never destroyed and is safe across fork. A thread calls its age().
  static Pool& global();

  ~Pool() { empty(); }

  // A page-aligned block. Returns nullptr for a small request, when the pool is off, and when the
  // system refuses even after everything kept was given back.
  void* allocate(size_t bytes);

  bool owns(void* block) const;

  // Returns false, and does nothing, for a pointer that is not a block of this pool.
  bool release(void* block);

  // Gives all free memory back to the system.
  void empty();

  // Gives back what has been idle. It is meant to be called once a second, and returns whether the
  // pool still keeps anything.
  bool age();

  // 0, the initial value, switches the pool off. Live blocks stay valid.
  void set_cap(size_t bytes);

  Usage usage() const;
  // How many allocations so far could not reuse kept memory, and so had to fault their pages in.
  int64_t fresh_blocks() const { return fresh_blocks_.load(std::memory_order_relaxed); }

 private:
  size_t room(size_t live) const;
  void check_limits();
  void trim_to(size_t bytes);
  void give_back(Gaps::Gap gap);
  void give_back_parked();
  char* fresh(size_t bytes);

  mutable std::mutex mutex_;
  Usage usage_;  // its `kept` is unused: kept_ has that number
  std::unordered_map<void*, size_t> live_;
  Gaps kept_;
  // Mapped addresses with no pages behind them: unused parts of new mappings, and small ranges that
  // were given back. Unmapping those would split mappings, and a process may have only 65,530.
  Gaps bare_;
  // Up to kLeastRoom of the free memory held when the pool was switched off. It goes back
  // within a second. If the pool is switched on again first, it is reused without page faults.
  Gaps parked_;

  size_t earned_ = 0;             // how much may be kept beyond kLeastRoom
  size_t returned_ = 0;           // written memory that went back, and was not asked for again
  size_t allowed_ = SIZE_MAX;     // how much may be kept under `ulimit -v` and `ulimit -d`
  size_t freed_since_check_ = 0;  // bytes freed since those limits were last read

  // Idle memory: the low point of kept_ since the last age(), and since age() last trimmed it.
  size_t unused_lately_ = 0, unused_long_ = 0;
  int ages_ = 0;
  std::atomic<int64_t> fresh_blocks_{0};
  Chore* ager_ = nullptr;
};

}  // namespace cliffless
