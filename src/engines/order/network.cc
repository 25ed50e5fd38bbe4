#include "engines/order/network.h"

#include <bit>
#include <cmath>

namespace cliffless::order {
namespace {

Exchange exchange_of(int64_t low, int64_t high) {
  return {static_cast<uint16_t>(low), static_cast<uint16_t>(high)};
}

// Batcher's odd-even merge sort, with elements past the end left out.
std::vector<Exchange> merging(int64_t length) {
  std::vector<Exchange> all;
  for (int64_t run = 1; run < length; run *= 2) {
    for (int64_t gap = run; gap > 0; gap /= 2) {
      for (int64_t start = gap % run; start + gap < length; start += 2 * gap) {
        for (int64_t i = start; i < start + gap && i + gap < length; ++i) {
          if ((i ^ (i + gap)) < 2 * run) all.push_back(exchange_of(i, i + gap));
        }
      }
    }
  }
  return all;
}

// Each element in turn passes through the first `count` places.
std::vector<Exchange> inserting(int64_t length, int64_t count) {
  std::vector<Exchange> all;
  for (int64_t i = 1; i < length; ++i) {
    for (int64_t place = 0; place < std::min(i, count); ++place)
      all.push_back(exchange_of(place, i));
  }
  return all;
}

double merging_exchanges(int64_t length) {
  const double depth = std::log2(real(length));
  return real(length) * (depth * (depth - 1) / 4 + 0.5);
}

}  // namespace

double exchanges_for(int64_t length, Range ranks) {
  return std::min(merging_exchanges(length), real(length * ranks.end()));
}

std::vector<Exchange> network_for(int64_t length, Range ranks) {
  if (real(length * ranks.end()) < 0.7 * merging_exchanges(length))
    return inserting(length, ranks.end());
  std::vector<Exchange> all = merging(length);
  std::vector<char> needed(length);
  std::fill_n(needed.begin() + ranks.first, ranks.count, 1);
  auto kept = all.end();
  for (auto one = all.rbegin(); one != all.rend(); ++one) {
    if (needed[one->low] == 0 && needed[one->high] == 0) continue;
    needed[one->low] = needed[one->high] = 1;
    *--kept = *one;
  }
  all.erase(all.begin(), kept);
  return all;
}

}  // namespace cliffless::order
