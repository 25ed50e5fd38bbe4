#include "core/pool.h"

#include <algorithm>
#include <cstdint>

#include "core/platform.h"

namespace cliffless {
namespace {

// Under a limit on mappings, the pool keeps at most this fraction of what the program could still
// get.
constexpr size_t kShareOfLimit = 16;
// The program may set such a limit at any time. It is read again whenever this much was freed.
constexpr size_t kBytesBetweenChecks = size_t{16} << 20;
// A busy pool gives back what it has not needed for this many seconds.
constexpr int kLongSeconds = 30;

thread_local int filling = 0;

size_t whole(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Mappings grow downwards. So the top of a gap is taken, and the rest can join the next mapping.
char* take_top(Gaps& gaps, Gaps::Gap gap, size_t bytes) {
  char* const block = gap.address + gap.bytes - bytes;
  gaps.cut(gap, {block, bytes});
  return block;
}

Gaps::Gap take_smallest(Gaps& gaps) {
  const Gaps::Gap gap = gaps.smallest();
  gaps.cut(gap, gap);
  return gap;
}

// Turns away nearly all foreign pointers without the lock.
bool may_be_ours(void* block) { return reinterpret_cast<uintptr_t>(block) % 4096 == 0; }

}  // namespace

Pool::Filling::Filling() { ++filling; }
Pool::Filling::~Filling() { --filling; }

size_t Pool::default_cap() { return std::min(platform::memory_limit() / 8, size_t{2} << 30); }

Pool& Pool::global() {
  static Pool* const pool = [] {
    platform::at_fork([] { global().mutex_.lock(); }, [] { global().mutex_.unlock(); },
                      [] {
                        // The kept pages are shared with the parent now; reuse would copy them.
                        global().give_back_parked();
                        global().trim_to(0);
                        global().earned_ = global().returned_ = 0;
                        global().mutex_.unlock();
                      });
    auto* const made = new Pool;
    made->ager_ = new Chore(1, [] { return global().age(); });
    return made;
  }();
  return *pool;
}

void* Pool::allocate(size_t bytes) {
  if (bytes < kSmallestBlock || bytes > SIZE_MAX / 2) return nullptr;
  bytes = whole(bytes, platform::page_size());
  const std::lock_guard lock(mutex_);
  if (usage_.cap == 0) return nullptr;

  const Gaps::Gap fit = kept_.smallest(bytes);
  if (fit.address != nullptr) kept_.cut(fit, {fit.address, bytes});
  char* const block = fit.address != nullptr ? fit.address : fresh(bytes);
  if (block == nullptr) return nullptr;
  live_.emplace(block, bytes);
  usage_.live += bytes;
  usage_.peak = std::max(usage_.peak, usage_.live);
  trim_to(room(usage_.live));
  return block;
}

char* Pool::fresh(size_t bytes) {
  ++fresh_blocks_;
  // Memory that is asked for again should have been kept. Twice as much covers the gaps in between.
  const size_t again = std::min(returned_, bytes);
  returned_ -= again;
  earned_ += 2 * again;
  trim_to(room(usage_.live + bytes));
  if (const Gaps::Gap fit = bare_.smallest(bytes); fit.address != nullptr)
    return take_top(bare_, fit, bytes);

  // A program that wrote this much before is likely to write it again.
  const bool written = filling > 0 || again > bytes / 4 * 3;
  const platform::Pages pages = written ? platform::Pages::kHugeIfQuick : platform::Pages::kUsual;
  const size_t mapped = whole(bytes, platform::kHugePage);
  void* memory = platform::map_pages(mapped, pages);
  if (memory == nullptr) {
    trim_to(0);
    memory = platform::map_pages(mapped, pages);
    if (memory == nullptr) return nullptr;
  }
  return take_top(bare_, bare_.add({static_cast<char*>(memory), mapped}), bytes);
}

bool Pool::owns(void* block) const {
  if (!may_be_ours(block)) return false;
  const std::lock_guard lock(mutex_);
  return live_.contains(block);
}

bool Pool::release(void* block) {
  if (!may_be_ours(block)) return false;
  std::unique_lock lock(mutex_);
  const auto found = live_.find(block);
  if (found == live_.end()) return false;
  const size_t bytes = found->second;
  live_.erase(found);
  usage_.live -= bytes;
  kept_.add({static_cast<char*>(block), bytes});
  freed_since_check_ += bytes;
  if (freed_since_check_ >= kBytesBetweenChecks) check_limits();
  trim_to(room(usage_.live));
  const bool keeps = kept_.bytes() > 0;
  lock.unlock();
  if (keeps && ager_ != nullptr) ager_->request();
  return true;
}

void Pool::empty() {
  const std::lock_guard lock(mutex_);
  give_back_parked();
  trim_to(0);
}

bool Pool::age() {
  const std::lock_guard lock(mutex_);
  give_back_parked();
  // A step of a large model takes seconds, and needs different amounts on its way.
  const bool quiet = unused_lately_ >= kept_.bytes() / 8 * 7;
  if (quiet || ++ages_ == kLongSeconds) {
    const size_t idle = quiet ? unused_lately_ : unused_long_;
    trim_to(kept_.bytes() - idle);
    earned_ -= std::min(earned_, 2 * idle);
    unused_long_ = kept_.bytes();
    ages_ = 0;
  }
  unused_lately_ = kept_.bytes();
  return kept_.bytes() > 0;
}

void Pool::set_cap(size_t bytes) {
  std::unique_lock lock(mutex_);
  usage_.cap = bytes;
  check_limits();
  if (bytes > 0) {
    while (parked_.bytes() > 0) kept_.add(take_smallest(parked_));
    return trim_to(room(usage_.live));
  }
  trim_to(std::min(kLeastRoom, allowed_));
  while (kept_.bytes() > 0) parked_.add(take_smallest(kept_));
  unused_lately_ = unused_long_ = 0;
  const bool parks = parked_.bytes() > 0;
  lock.unlock();
  if (parks && ager_ != nullptr) ager_->request();
}

Pool::Usage Pool::usage() const {
  const std::lock_guard lock(mutex_);
  Usage usage = usage_;
  usage.kept = kept_.bytes();
  return usage;
}

// Blocks never fit together perfectly. Without some room above the peak, a loop that repeats its
// allocations would lose pages and fault them in again on every pass.
size_t Pool::room(size_t live) const {
  const size_t peak = std::max(usage_.peak, live);
  return std::min(
      {usage_.cap, allowed_, kLeastRoom + earned_, peak + std::max(peak / 4, kLeastRoom) - live});
}

void Pool::check_limits() {
  freed_since_check_ = 0;
  const size_t left = platform::mappable_bytes();
  allowed_ = left == SIZE_MAX ? left : left / kShareOfLimit + kept_.bytes() / kShareOfLimit;
}

// Small gaps are the least useful, so they go first.
void Pool::trim_to(size_t bytes) {
  while (kept_.bytes() > bytes) {
    const Gaps::Gap gap = kept_.smallest();
    const size_t cut = std::min(gap.bytes, whole(kept_.bytes() - bytes, platform::page_size()));
    const Gaps::Gap part{gap.address + gap.bytes - cut, cut};
    kept_.cut(gap, part);
    give_back(part);
  }
  unused_lately_ = std::min(unused_lately_, kept_.bytes());
  unused_long_ = std::min(unused_long_, kept_.bytes());
}

void Pool::give_back_parked() {
  while (parked_.bytes() > 0) give_back(take_smallest(parked_));
}

// Only whole huge pages are unmapped.
void Pool::give_back(Gaps::Gap gap) {
  returned_ += platform::resident_bytes(gap.address, gap.bytes);
  platform::discard_pages(gap.address, gap.bytes);
  const Gaps::Gap joined = bare_.add(gap);
  const auto start = reinterpret_cast<uintptr_t>(joined.address);
  const size_t first = whole(start, platform::kHugePage);
  const size_t end = (start + joined.bytes) / platform::kHugePage * platform::kHugePage;
  if (first >= end) return;
  const Gaps::Gap pages{joined.address + (first - start), end - first};
  bare_.cut(joined, pages);
  platform::unmap_pages(pages.address, pages.bytes);
}

}  // namespace cliffless
