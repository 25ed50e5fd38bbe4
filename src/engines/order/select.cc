#include "engines/order/select.h"

#include <cmath>

#include "core/element.h"
#include "core/workspace.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET

// Appends the keys from `low` to `high`, and returns how many are below.
int64_t keep_between(const int64_t* keys, Range range, int64_t low, int64_t high,
                     std::vector<order::Entry>& entries, int64_t& most) {
  const Tag<int64_t> d;
  constexpr int kN = kLanes<int64_t>;
  Vec<int64_t> below = zeros<int64_t>(), peak = splat(most);
  int64_t lower = 0;
  for (int64_t top = 0; top < range.count; top += 64) {
    const int64_t count = std::min<int64_t>(64, range.count - top);
    uint64_t outside = count < 64 ? ~uint64_t{0} << count : 0;
    int64_t i = 0;
    for (; i + kN <= count; i += kN) {
      const Vec<int64_t> key = load(keys + top + i);
      const Mask<int64_t> under = key < splat(low);
      uint8_t bits[8];
      hn::StoreMaskBits(d, hn::Or(under, key > splat(high)), bits);
      outside |= uint64_t{bits[0]} << i;
      below = below - hn::VecFromMask(d, under);
      peak = hn::Max(peak, key);
    }
    for (; i < count; ++i) {
      const int64_t key = keys[top + i];
      outside |= uint64_t{key < low || key > high} << i;
      lower += key < low ? 1 : 0;
      most = std::max(most, key);
    }
    for (uint64_t inside = ~outside; inside != 0; inside &= inside - 1) {
      const int64_t at = top + std::countr_zero(inside);
      entries.push_back({keys[at], range.first + at});
    }
  }
  most = std::max(most, hn::GetLane(hn::MaxOfLanes(d, peak)));
  return lower + sum_of_lanes<int64_t>(below);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::order {

std::span<const Entry> Selection::find(const View& values, bool descending, Range ranks,
                                       bool nan_wins) {
  const int64_t count = values.elements();
  const auto size = static_cast<int64_t>(std::ceil(std::pow(real(count), 2.0 / 3) / 2));
  const Workspace<int64_t> raw(size);
  with_word(values.dtype, [&]<class Word>(Word) {
    // Steps of the golden ratio never fall in with a row length.
    for (int64_t i = 0; i < size; ++i) {
      const double turn = real(static_cast<int64_t>(i * 0x9E3779B97F4A7C15U >> 12)) * 0x1p-52;
      reinterpret_cast<Word*>(raw.data())[i] =
          values.as<Word>()[static_cast<int64_t>(turn * real(count))];
    }
  });
  sample_.resize(size);
  keys_of(sample_.data(), View::contiguous(raw.data(), values.dtype, {size}), descending);
  // Three standard deviations beyond where a rank should fall in the sample.
  const auto bracket = [&](int64_t rank, double side) {
    const double share = real(rank) / real(count);
    const double at =
        share * real(size) + side * (3 * std::sqrt(real(size) * share * (1 - share)) + 2);
    if (at < 0 || at >= real(size)) return side < 0 ? INT64_MIN : INT64_MAX;
    const auto nth = sample_.begin() + static_cast<int64_t>(at);
    std::ranges::nth_element(sample_, nth);
    return *nth;
  };
  int64_t low = bracket(ranks.first, -1), high = bracket(ranks.end(), 1), below = 0;
  const int64_t nan = size_of(values.dtype) == 8 ? key_of<double>(NAN, 0) : key_of<float>(NAN, 0);

  for (bool found = false; !found;) {
    alignas(64) int64_t keys[1024];
    const Split pieces{count, std::ssize(keys)};
    entries_.clear();
    below = 0;
    for (int64_t piece = 0, most = INT64_MIN; piece < pieces.pieces(); ++piece) {
      const Range range = pieces[piece];
      keys_of(keys, View::contiguous(values.shifted(range.first).data, values.dtype, {range.count}),
              descending);
      below += CLIFFLESS_DISPATCH(keep_between, keys, range, low, high, entries_, most);
      if (nan_wins && is_float(values.dtype) && most == nan) {
        entries_.assign(1, {nan, range.first + (std::ranges::find(keys, nan) - keys)});
        return entries_;
      }
    }
    const bool too_high = below > ranks.first, too_low = below + std::ssize(entries_) < ranks.end();
    found = !too_high && !too_low;
    if (too_high) low = INT64_MIN;
    if (too_low) high = INT64_MAX;
  }
  const auto first = entries_.begin() + (ranks.first - below), end = first + ranks.count;
  if (low != high) {
    if (ranks.count > 1) std::nth_element(entries_.begin(), end - 1, entries_.end());
    if (ranks.count == 1 || first != entries_.begin())
      std::nth_element(entries_.begin(), first, ranks.count > 1 ? end : entries_.end());
    std::sort(first, end);
  }
  return {first, end};
}

}  // namespace cliffless::order
#endif
