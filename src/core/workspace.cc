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
// A block shares the ownership of its arena, so it may outlive the thread.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  // AddressSanitizer sees overruns only of blocks that have an allocation of their own.
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kBytes = 0;
#else
  static constexpr size_t kBytes = platform::kHugePage;
#endif

  ~Arena() {
    if (base_ != nullptr) platform::unmap_pages(base_, kBytes);
  }

  // Returns nothing if there is no room.
  WorkspaceBlock allocate(size_t bytes) {
    while (count_ > 0 && !blocks_[count_ - 1].live.load(std::memory_order_acquire))
      top_ = blocks_[--count_].start;
    if (bytes > kBytes - top_ || count_ == blocks_.size()) return {};
    if (base_ == nullptr)
      base_ = static_cast<char*>(platform::map_pages(kBytes, platform::Pages::kHugeIfQuick));
    if (base_ == nullptr) return {};
    Block& block = blocks_[count_++];
    block.start = std::exchange(top_, top_ + (bytes + kLine - 1) / kLine * kLine);
    block.live.store(true, std::memory_order_relaxed);
    return {base_ + block.start, FreeWorkspace{{shared_from_this(), &block.live}}};
  }

 private:
  struct Block {
    size_t start = 0;
    std::atomic<bool> live{false};
  };
  char* base_ = nullptr;
  size_t top_ = 0;
  size_t count_ = 0;
  std::array<Block, 32> blocks_;
};

// Is null for kernels that run after the thread's own destructors.
Arena* own_arena() {
  thread_local bool ended = false;
  struct Owner {
    std::shared_ptr<Arena> arena = std::make_shared<Arena>();
    ~Owner() { ended = true; }
  };
  if (ended) return nullptr;
  thread_local const Owner owner;
  return owner.arena.get();
}

void* allocate_shared(size_t bytes) {
  Pool& pool = Pool::global();
  const Pool::Filling filling;
  if (void* block = pool.allocate(bytes)) return block;
  if (void* block = operator new(bytes, kCacheLine, std::nothrow)) return block;
  pool.empty();
  return operator new(bytes, kCacheLine);
}

}  // namespace

WorkspaceBlock allocate_workspace(size_t bytes) {
  if (Arena* const arena = own_arena()) {
    if (WorkspaceBlock block = arena->allocate(bytes)) return block;
  }
  return WorkspaceBlock(allocate_shared(bytes));
}

void FreeWorkspace::operator()(void* block) const {
  if (live != nullptr) {
    live->store(false, std::memory_order_release);
  } else if (!Pool::global().release(block)) {
    operator delete(block, kCacheLine);
  }
}

}  // namespace cliffless
