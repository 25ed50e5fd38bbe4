#include "engines/order/radix.h"

#include <utility>
#include <vector>

#include "core/integer.h"
#include "core/parallel.h"
#include "core/workspace.h"

namespace cliffless::order {
namespace {

// Longer keys are rarely needed to tell values apart, and ties are settled afterwards.
constexpr int kMostKeyBits = 33;

// Each part counts its own digits, so the parts can then move their words side by side.
void sort_by_digit(uint64_t* to, const uint64_t* from, const Split& parts, int shift, int bits) {
  const int64_t digits = int64_t{1} << bits, count = parts.pieces();
  const Workspace<uint32_t> places(digits * count);
  const auto each_word = [&](const auto& body) {
    parallel_each(count, static_cast<int>(count), [&](int64_t part) {
      uint32_t* const own = &places[part * digits];
      const uint64_t mask = digits - 1,
                     *word = from + parts[part].first, *const end = word + parts[part].count;
      const int lowest = shift;
#pragma GCC unroll 4
      for (; word < end; ++word) body(own[*word >> lowest & mask], *word);
    });
  };
  std::fill_n(places.data(), digits * count, 0);
  each_word([](uint32_t& total, uint64_t /*word*/) { ++total; });
  uint32_t next = 0;
  for (int64_t digit = 0; digit < digits; ++digit) {
    for (int64_t part = 0; part < count; ++part)
      next += std::exchange(places[part * digits + digit], next);
  }
  each_word([to](uint32_t& place, uint64_t word) { to[place++] = word; });
}

}  // namespace

Sorted radix_sort(const View& values, bool descending, uint64_t* first, uint64_t* second,
                  int workers) {
  const int64_t count = values.elements();
  const Split parts = Split::into(count, workers, 16);
  auto* const keys = reinterpret_cast<int64_t*>(first);
  std::vector<Spread> spreads(parts.pieces());
  parallel_each(parts.pieces(), workers, [&](int64_t part) {
    const auto [start, size] = parts[part];
    keys_of(keys + start, View::contiguous(values.shifted(start).data, values.dtype, {size}),
            descending);
    spreads[part] = Spread::of(keys + start, size);
  });
  Spread all;
  for (const Spread& one : spreads) {
    all = {std::min(all.least, one.least), std::max(all.most, one.most),
           all.varying | one.varying | static_cast<uint64_t>(one.least ^ spreads[0].least)};
  }

  const int low = index_bits(count);
  const Shortening shortening(all, kMostKeyBits);
  parallel_each(parts.pieces(), workers,
                [&, least = static_cast<uint64_t>(all.least)](int64_t part) {
                  const int shift = shortening.shift;
                  for (int64_t i = parts[part].first, end = parts[part].end(); i < end; ++i)
                    first[i] = (first[i] - least) >> shift << low | i;
                });
  const int64_t passes = ceil_div(shortening.bits, count < 4096 ? 8 : 11);
  for (int64_t pass = 0; pass < passes; ++pass) {
    const auto bits = static_cast<int>(ceil_div(shortening.bits, passes));
    sort_by_digit(second, first, parts, low + static_cast<int>(pass) * bits, bits);
    std::swap(first, second);
  }
  if (!shortening.is_exact) {
    const auto key = [&, flip = descending ? int64_t{-1} : 0](uint64_t i) {
      return is_float(values.dtype) ? key_of(values.as<double>()[i], flip)
                                    : key_of(values.as<int64_t>()[i], flip);
    };
    settle_runs(first, count, low, [&](uint64_t a, uint64_t b) { return key(a) < key(b); });
  }
  return {first, low, shortening.is_exact};
}

double radix_cycles(const View& values) {
  return 6 + 5 * real(std::min<int64_t>(size_of(values.dtype), 3));
}

}  // namespace cliffless::order
