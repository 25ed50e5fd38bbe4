// A fixed list of exchanges that sorts short lines, many at a time.
#pragma once

#include <vector>

#include "core/integer.h"

namespace cliffless::order {

inline constexpr int64_t kLongestNetwork = 2048;

// The smaller of two elements goes to `low`.
struct Exchange {
  uint16_t low, high;
};

// It puts in place the elements of `ranks`. The others end up in any order.
std::vector<Exchange> network_for(int64_t length, Range ranks);

// About its size.
double exchanges_for(int64_t length, Range ranks);

}  // namespace cliffless::order
