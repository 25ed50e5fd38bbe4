#include "allocator.h"

#include <c10/core/CPUAllocator.h>

#include "core/log.h"
#include "core/pool.h"

namespace cliffless::adapter {
namespace {

// oneDNN frees its buffers through whichever allocator is current, by data pointer alone. So data
// and context are always equal, and the raw deleter takes the pool's blocks and stock's.
class PooledAllocator final : public c10::Allocator {
  static c10::Allocator& stock() { return *c10::GetDefaultCPUAllocator(); }

  static void release(void* block) {
    if (block == nullptr) return;
    // Before the block is free, as another thread may then report it as new.
    if (Pool::global().owns(block)) {
      c10::profiledCPUMemoryReporter().Delete(block);
      Pool::global().release(block);
    } else {
      stock().raw_deallocate(block);
    }
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (void* block = Pool::global().allocate(bytes)) {
      c10::profiledCPUMemoryReporter().New(block, bytes);
      return {block, block, &release, at::Device(at::kCPU)};
    }
    try {
      return stock().allocate(bytes);
    } catch (const std::exception&) {
      if (Pool::global().usage().kept == 0) throw;
      Pool::global().empty();
      return stock().allocate(bytes);
    }
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

void install_allocator() {
  if (c10::GetCPUAllocator() == c10::GetDefaultCPUAllocator()) {
    c10::SetCPUAllocator(new PooledAllocator);
  } else if (verbose()) {
    note("the pool serves no tensors, since the program has a CPU allocator of its own");
  }
}

}  // namespace cliffless::adapter
