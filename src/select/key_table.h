#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "select/key.h"

namespace cliffless {

// Tables count as full at this many entries, so that memory stays bounded.
inline constexpr size_t kMaxEntries = 8192;

// A hash table that takes no lock, so that it holds up neither a call nor a fork. An Entry has a
// member `key`, and stays in place until the table is destroyed.
template <class Entry>
class KeyTable {
 public:
  ~KeyTable() {
    for_each([](Entry& entry) { delete &entry; });
  }

  // A full table still has room for a few entries for each op and thread.
  bool is_full() const { return size_.load(std::memory_order_relaxed) >= kMaxEntries; }

  Entry* find(const Key& key) const {
    for (size_t slot = first_slot(key);; slot = (slot + 1) % kSlots) {
      Entry* const entry = slots_[slot].load(std::memory_order_acquire);
      if (entry == nullptr || entry->key == key) return entry;
    }
  }

  // Returns another thread's entry if that came first.
  Entry& insert(std::unique_ptr<Entry> entry) {
    for (size_t slot = first_slot(entry->key);; slot = (slot + 1) % kSlots) {
      Entry* present = nullptr;
      if (slots_[slot].compare_exchange_strong(present, entry.get())) {
        ++size_;
        return *entry.release();
      }
      if (present->key == entry->key) return *present;
    }
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const auto& slot : slots_) {
      if (Entry* const entry = slot.load(std::memory_order_acquire)) visit(*entry);
    }
  }

 private:
  static constexpr size_t kSlots = 2 * kMaxEntries;

  static size_t first_slot(const Key& key) {
    return (Key::Hash()(key) * 0x9E3779B97F4A7C15 >> 40) % kSlots;
  }

  std::array<std::atomic<Entry*>, kSlots> slots_{};
  std::atomic<size_t> size_{0};
};

}  // namespace cliffless
