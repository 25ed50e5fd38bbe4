#include "ops/layer/prepared.h"

#include <atomic>
#include <cstring>
#include <new>

#include "core/platform.h"
#include "core/pool.h"

namespace cliffless {
namespace {

constexpr std::align_val_t kLine{64};
// Long enough for a challenger to keep its form from one trial to the next.
constexpr int64_t kMostIdleUses = 32;

std::atomic<int64_t> all_reserved_bytes{0};

}  // namespace

// The pool has huge pages, which spare a stream of weights most of its page walks.
Packed::Packed(int64_t count) {
  const size_t bytes = count * sizeof(float);
  const Pool::Filling filling;
  void* block = Pool::global().allocate(bytes);
  if (block == nullptr) block = ::operator new(bytes, kLine);
  data_.reset(static_cast<float*>(std::memset(block, 0, bytes)));
}

void Packed::Free::operator()(float* data) const {
  if (!Pool::global().release(data)) ::operator delete(data, kLine);
}

std::shared_ptr<Prepared> Prepared::if_there_is_room(int64_t bytes) {
  static const auto room = static_cast<int64_t>(platform::memory_limit() / 8);
  auto prepared = std::make_shared<Prepared>();
  prepared->reserved_bytes_ = bytes;
  return (all_reserved_bytes += bytes) <= room ? prepared : nullptr;
}

Prepared::~Prepared() { all_reserved_bytes -= reserved_bytes_; }

Prepared::Form Prepared::get(const char* name, FunctionRef<Packed()> make) {
  const auto find = [&]() -> Form {
    for (Entry& entry : entries_) {
      if (entry.name != name) continue;
      entry.last_use = ++uses_;
      return entry.form;
    }
    return nullptr;
  };
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [&](const Entry& e) { return uses_ - e.last_use > kMostIdleUses; });
    if (Form form = find()) return form;
  }
  Form made = std::make_shared<const Packed>(make());
  const std::lock_guard lock(mutex_);
  if (Form theirs = find()) return theirs;
  entries_.push_back({name, made, uses_});
  return made;
}

}  // namespace cliffless
