// Values of every dtype are ordered as integer keys. Both zeros have one key, and all NaNs have the
// largest. A key and its element's index share a word, so equal keys keep their order.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>

#include "cliffless/view.h"

namespace cliffless::order {

template <class T>
using KeyOf = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

// `flip` is -1 for a descending order, and otherwise 0.
template <class T>
__attribute__((always_inline)) inline KeyOf<T> key_of(T value, KeyOf<T> flip) {
  using Key = KeyOf<T>;
  if constexpr (std::is_integral_v<T>) {
    return value ^ flip;
  } else {
    constexpr auto kInf = std::bit_cast<Key>(std::numeric_limits<T>::infinity());
    constexpr auto kNan = std::bit_cast<Key>(std::numeric_limits<T>::quiet_NaN());
    const Key bits = std::bit_cast<Key>(value), size = bits & std::numeric_limits<Key>::max();
    return (size > kInf ? kNan : bits < 0 ? -size : size) ^ flip;
  }
}

// Of a contiguous view.
void keys_of(int64_t* keys, const View& values, bool descending);

// What some keys have in common.
struct Spread {
  int64_t least = INT64_MAX, most = INT64_MIN;
  uint64_t varying = 0;  // the bits in which they differ

  static Spread of(const int64_t* keys, int64_t count);
};

// Shortens keys to `bits` at most: (key - least) >> shift. Keys that differ may then be equal,
// unless it is exact.
struct Shortening {
  int shift, bits;
  bool is_exact;

  Shortening(const Spread& spread, int most_bits) {
    const int width = static_cast<int>(
        std::bit_width(static_cast<uint64_t>(spread.most) - static_cast<uint64_t>(spread.least)));
    const int unused = std::min(std::countr_zero(spread.varying), width);
    shift = std::max(unused, width - most_bits);
    bits = width - shift;
    is_exact = shift == unused;
  }
};

inline int index_bits(int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
}

// Sorts each run of words that differ in their index alone. `less` compares two indices' elements.
template <class Word, class Less>
void settle_runs(Word* words, int64_t count, int bits, const Less& less) {
  const Word mask = (Word{1} << bits) - 1;
  for (int64_t first = 0, end = 1; first < count; first = end++) {
    while (end < count && (words[first] ^ words[end]) <= mask) ++end;
    const auto before = [&](Word a, Word b) {
      return less(a & mask, b & mask) || (a < b && !less(b & mask, a & mask));
    };
    if (end - first > 1 && !std::is_sorted(words + first, words + end, before))
      std::sort(words + first, words + end, before);
  }
}

}  // namespace cliffless::order
