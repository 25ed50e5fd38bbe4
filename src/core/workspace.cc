#include "core/workspace.h"

#include <new>

#include "core/pool.h"

namespace cliffless {
namespace {

constexpr std::align_val_t kCacheLine{64};

}  // namespace

void* allocate_workspace(size_t bytes) {
  Pool& pool = Pool::global();
  if (void* block = pool.allocate(bytes)) return block;
  if (void* block = operator new(bytes, kCacheLine, std::nothrow)) return block;
  pool.empty();
  return operator new(bytes, kCacheLine);
}

void free_workspace(void* block) {
  if (!Pool::global().release(block)) operator delete(block, kCacheLine);
}

}  // namespace cliffless
