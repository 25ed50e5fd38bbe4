#include "core/gaps.h"

#include <iterator>

namespace cliffless {

Gaps::Gap Gaps::add(Gap gap) {
  if (const auto after = by_address_.find(gap.address + gap.bytes); after != by_address_.end()) {
    gap.bytes += after->second;
    erase({after->first, after->second});
  }
  if (const auto next = by_address_.lower_bound(gap.address); next != by_address_.begin()) {
    if (const auto [address, bytes] = *std::prev(next); address + bytes == gap.address) {
      erase({address, bytes});
      gap = {address, bytes + gap.bytes};
    }
  }
  insert(gap);
  return gap;
}

void Gaps::cut(Gap whole, Gap part) {
  erase(whole);
  const auto before = static_cast<size_t>(part.address - whole.address);
  insert({whole.address, before});
  insert({part.address + part.bytes, whole.bytes - before - part.bytes});
}

Gaps::Gap Gaps::smallest(size_t at_least) const {
  const auto fit = by_size_.lower_bound({at_least, nullptr});
  return fit == by_size_.end() ? Gap{} : Gap{fit->second, fit->first};
}

void Gaps::insert(Gap gap) {
  if (gap.bytes == 0) return;
  by_address_.emplace(gap.address, gap.bytes);
  by_size_.emplace(gap.bytes, gap.address);
  bytes_ += gap.bytes;
}

void Gaps::erase(Gap gap) {
  by_address_.erase(gap.address);
  by_size_.erase({gap.bytes, gap.address});
  bytes_ -= gap.bytes;
}

}  // namespace cliffless
