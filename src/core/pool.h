// The memory pool. A fresh large tensor costs more in page faults than in arithmetic, so freed
// blocks are kept, joined with their neighbours, and handed out again.
//
// Kept memory is lost to NumPy and to other processes. So the pool keeps little until the program
// asks again for memory that was given back, and it gives back what sits idle.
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

  // What the pool keeps from the start. It is also how far live and kept memory together may pass
  // the peak, where a quarter of the peak is less.
  static constexpr size_t kLeastRoom = size_t{64} << 20;

  struct Usage {
    size_t live = 0;  // handed out now
    size_t peak = 0;  // the most that was ever handed out at once
    size_t kept = 0;  // free and held for reuse: at most `cap`, and see room()
    size_t cap = 0;
  };

  // While one lives, this thread promises to write all of each block that it allocates. Huge pages
  // then waste nothing.
  class Filling {
   public:
    Filling();
    ~Filling();
    Filling(const Filling&) = delete;
    Filling& operator=(const Filling&) = delete;
  };

  // An eighth of RAM or of the cgroup limit, 2 GiB at most.
  static size_t default_cap();

  // The process's pool. It is never destroyed, is safe across fork, and ages in the background.
  static Pool& global();

  Pool() = default;
  ~Pool() { empty(); }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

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
  // How many blocks so far were not in kept memory, and so had their pages to fault in.
  int64_t fresh_blocks() const { return fresh_blocks_.load(std::memory_order_relaxed); }

 private:
  size_t room(size_t live) const;
  void check_limits();
  void trim_to(size_t bytes);
  void give_back(Gaps::Gap gap);
  void give_back_offered();
  char* fresh(size_t bytes);

  mutable std::mutex mutex_;
  Usage usage_;  // but for `kept`
  std::unordered_map<void*, size_t> live_;
  Gaps kept_;
  // Addresses without memory: what is left of the last mappings, and small gaps. Unmapping each
  // small gap would split a mapping in two, and a process may have only 65,530 of those.
  Gaps bare_;
  // What was kept when the pool was switched off, up to kLeastRoom. The system may take it at once.
  // A program that switches back soon, as around each of its calls, need not fault it in again.
  Gaps offered_;

  size_t earned_ = 0;             // room beyond kLeastRoom
  size_t returned_ = 0;           // written memory that went back, and was not asked for again
  size_t allowed_ = SIZE_MAX;     // room under the process's limits
  size_t freed_since_check_ = 0;  // of those limits

  // The least that was kept since the last call of age(), and over several.
  size_t unused_lately_ = 0, unused_long_ = 0;
  int ages_ = 0;
  std::atomic<int64_t> fresh_blocks_{0};
  Chore* ager_ = nullptr;
};

}  // namespace cliffless
