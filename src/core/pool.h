// The memory pool. A fresh large tensor costs more in page faults than in arithmetic, so freed
// blocks are kept, joined with their neighbours, and handed out again.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

namespace cliffless {

class Pool {
 public:
  // Below this, malloc reuses memory well.
  static constexpr size_t kSmallestBlock = size_t{64} << 10;

  // How far live and kept memory together may pass the peak, where a quarter of that is less.
  static constexpr size_t kLeastRoom = size_t{64} << 20;

  struct Usage {
    size_t live = 0;  // handed out now
    size_t peak = 0;  // the most that was ever handed out at once
    size_t kept = 0;  // free and held for reuse: at most `cap`, and see room()
    size_t cap = 0;
  };

  // An eighth of RAM or of the cgroup limit, 2 GiB at most.
  static size_t default_cap();

  // The process's pool. It is never destroyed, and is safe across fork.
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

  // 0, the initial value, switches the pool off. Live blocks stay valid.
  void set_cap(size_t bytes);

  Usage usage() const;

 private:
  using Gap = std::map<char*, size_t>::iterator;

  void add_gap(char* address, size_t bytes);
  void erase_gap(Gap gap);
  size_t room(size_t live) const;
  void trim_to(size_t bytes);
  void trim();
  char* map_fresh(size_t bytes);

  mutable std::mutex mutex_;
  Usage usage_;
  std::unordered_map<void*, size_t> live_;
  std::map<char*, size_t> gaps_;
  std::set<std::pair<size_t, char*>> gaps_by_size_;
};

}  // namespace cliffless
