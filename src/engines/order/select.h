// Finds some ranks of one long line without sorting it. A sample brackets the wanted keys, and one
// pass keeps what lies between.
#pragma once

#include <span>
#include <vector>

#include "core/integer.h"
#include "engines/order/keys.h"

namespace cliffless::order {

struct Entry {
  int64_t key, index;
  auto operator<=>(const Entry&) const = default;
};

// One thread's memory for that.
class Selection {
 public:
  // The elements that a stable sort of a contiguous view puts at `ranks`. With `nan_wins`, the
  // first NaN if there is one.
  std::span<const Entry> find(const View& values, bool descending, Range ranks, bool nan_wins);

 private:
  std::vector<Entry> entries_;
  std::vector<int64_t> sample_;
};

}  // namespace cliffless::order
