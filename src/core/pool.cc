#include "core/pool.h"

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "core/platform.h"

namespace cliffless {
namespace {

size_t whole(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Turns away nearly all foreign pointers without the lock.
bool may_be_ours(void* block) { return reinterpret_cast<uintptr_t>(block) % 4096 == 0; }

}  // namespace

size_t Pool::default_cap() { return std::min(platform::memory_limit() / 8, size_t{2} << 30); }

Pool& Pool::global() {
  static Pool* const pool = [] {
    platform::at_fork([] { global().mutex_.lock(); }, [] { global().mutex_.unlock(); },
                      [] {
                        // The kept pages are shared with the parent now; reuse would copy them.
                        global().trim_to(0);
                        global().mutex_.unlock();
                      });
    return new Pool;
  }();
  return *pool;
}

void* Pool::allocate(size_t bytes) {
  if (bytes < kSmallestBlock || bytes > SIZE_MAX / 2) return nullptr;
  bytes = whole(bytes, platform::page_size());
  const std::lock_guard lock(mutex_);
  if (usage_.cap == 0) return nullptr;

  char* block = nullptr;
  if (const auto fit = gaps_by_size_.lower_bound({bytes, nullptr}); fit != gaps_by_size_.end()) {
    const size_t size = fit->first;
    block = fit->second;
    erase_gap(gaps_.find(block));
    if (size > bytes) add_gap(block + bytes, size - bytes);
  } else {
    block = map_fresh(bytes);
    if (block == nullptr) return nullptr;
  }
  live_.emplace(block, bytes);
  usage_.live += bytes;
  usage_.peak = std::max(usage_.peak, usage_.live);
  trim();
  return block;
}

char* Pool::map_fresh(size_t bytes) {
  trim_to(room(usage_.live + bytes));
  const size_t mapped = whole(bytes, platform::kHugePage);
  void* fresh = platform::map_pages(mapped);
  if (fresh == nullptr) {
    trim_to(0);
    fresh = platform::map_pages(mapped);
    if (fresh == nullptr) return nullptr;
  }
  char* block = static_cast<char*>(fresh);
  if (mapped > bytes) add_gap(block + bytes, mapped - bytes);
  return block;
}

bool Pool::owns(void* block) const {
  if (!may_be_ours(block)) return false;
  const std::lock_guard lock(mutex_);
  return live_.contains(block);
}

bool Pool::release(void* block) {
  if (!may_be_ours(block)) return false;
  const std::lock_guard lock(mutex_);
  const auto found = live_.find(block);
  if (found == live_.end()) return false;
  const size_t bytes = found->second;
  live_.erase(found);
  usage_.live -= bytes;
  add_gap(static_cast<char*>(block), bytes);
  trim();
  return true;
}

void Pool::empty() {
  const std::lock_guard lock(mutex_);
  trim_to(0);
}

void Pool::set_cap(size_t bytes) {
  const std::lock_guard lock(mutex_);
  usage_.cap = bytes;
  trim();
}

Pool::Usage Pool::usage() const {
  const std::lock_guard lock(mutex_);
  return usage_;
}

void Pool::add_gap(char* address, size_t bytes) {
  if (const auto after = gaps_.find(address + bytes); after != gaps_.end()) {
    bytes += after->second;
    erase_gap(after);
  }
  if (const auto next = gaps_.lower_bound(address); next != gaps_.begin()) {
    if (const auto before = std::prev(next); before->first + before->second == address) {
      address = before->first;
      bytes += before->second;
      erase_gap(before);
    }
  }
  gaps_.emplace(address, bytes);
  gaps_by_size_.emplace(bytes, address);
  usage_.kept += bytes;
}

void Pool::erase_gap(Gap gap) {
  usage_.kept -= gap->second;
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

// Blocks never fit together perfectly. Without some room above the peak, a loop that repeats its
// allocations would lose pages and fault them in again on every pass.
size_t Pool::room(size_t live) const {
  const size_t peak = std::max(usage_.peak, live);
  return std::min(usage_.cap, peak + std::max(peak / 4, kLeastRoom) - live);
}

void Pool::trim() { trim_to(room(usage_.live)); }

// Small gaps are the least useful, so they go first.
void Pool::trim_to(size_t bytes) {
  while (usage_.kept > bytes) {
    const auto [size, address] = *gaps_by_size_.begin();
    const size_t cut = std::min(size, whole(usage_.kept - bytes, platform::page_size()));
    erase_gap(gaps_.find(address));
    platform::unmap_pages(address + size - cut, cut);
    if (cut < size) add_gap(address, size - cut);
  }
}

}  // namespace cliffless
