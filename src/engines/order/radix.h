// Sorts one long line, a digit of the keys at a time from the lowest.
#pragma once

#include "engines/order/keys.h"

namespace cliffless::order {

// Words of a shortened key above an index.
struct Sorted {
  uint64_t* words;
  int bits;       // of the index
  bool is_exact;  // whether words with one key have equal values

  int64_t index(int64_t rank) const {
    return static_cast<int64_t>(words[rank] & ((uint64_t{1} << bits) - 1));
  }
  bool repeats_key(int64_t rank) const { return (words[rank] ^ words[rank - 1]) >> bits == 0; }
};

inline constexpr int64_t kLongestSorted = int64_t{1} << 31;

// A stable sort of a contiguous view. The two arrays are as long as it, and the result is in one.
Sorted radix_sort(const View& values, bool descending, uint64_t* first, uint64_t* second,
                  int workers);

// For each element, on one core.
double radix_cycles(const View& values);

}  // namespace cliffless::order
