#include "core/workspace.h"

#include <array>
#include <new>
#include <utility>

#include "core/platform.h"
#include "core/pool.h"

namespace cliffless {
namespace {

constexpr size_t kLine = 64;
constexpr std::align_val_t kCacheLine{kLine};

// A thread's own stack of blocks. They stay in its core's cache from call to call, and need no
// lock: workers all ask at the same moment, and one that sleeps on the pool's loses 10 us or more.
class Arena {
 public:
  // AddressSanitizer sees overruns only of blocks that have an allocation of their own.
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kBytes = 0;
#else
  static constexpr size_t kBytes = platform::kHugePage;
#endif

  ~Arena() {
    if (base_ != nullptr) platform::unmap_pages(std::exchange(base_, nullptr), kBytes);
    top_ = kBytes;  // for kernels that later destructors run
  }

  // Returns nullptr if there is no room.
  void* allocate(size_t bytes) {
    if (bytes > kBytes - top_ || count_ == blocks_.size()) return nullptr;
    if (base_ == nullptr) base_ = static_cast<char*>(platform::map_pages(kBytes));
    if (base_ == nullptr) return nullptr;
    blocks_[count_++] = {top_, true};
    return base_ + std::exchange(top_, top_ + (bytes + kLine - 1) / kLine * kLine);
  }

  // Returns false if the block is not from here.
  bool release(void* block) {
    size_t i = count_;
    while (i > 0 && base_ + blocks_[i - 1].start != block) --i;
    if (i == 0) return false;
    blocks_[i - 1].live = false;
    while (count_ > 0 && !blocks_[count_ - 1].live) top_ = blocks_[--count_].start;
    return true;
  }

 private:
  struct Block {
    size_t start;
    bool live;
  };
  char* base_ = nullptr;
  size_t top_ = 0;
  size_t count_ = 0;
  std::array<Block, 32> blocks_{};
};

thread_local Arena arena;

}  // namespace

void* allocate_workspace(size_t bytes) {
  if (void* block = arena.allocate(bytes)) return block;
  Pool& pool = Pool::global();
  if (void* block = pool.allocate(bytes)) return block;
  if (void* block = operator new(bytes, kCacheLine, std::nothrow)) return block;
  pool.empty();
  return operator new(bytes, kCacheLine);
}

void free_workspace(void* block) {
  if (!arena.release(block) && !Pool::global().release(block)) operator delete(block, kCacheLine);
}

}  // namespace cliffless
