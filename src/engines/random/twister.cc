#include "engines/random/twister.h"

#include <algorithm>

#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using Words = Vec<uint32_t>;

HWY_INLINE void twist(uint32_t* words) {
  constexpr int kWords = Twister::kWords, kAhead = 397, kStep = kLanes<uint32_t>;
  const auto step = [&](int i, int ahead) CLIFFLESS_BODY {
    const Words own = load(words + i), next = load(words + i + 1);
    const Words mixed = hn::Xor(next, hn::And(hn::Xor(own, next), splat(0x80000000U)));
    const auto odd = hn::ShiftRight<31>(hn::BitCast(Tag<int32_t>(), hn::ShiftLeft<31>(next)));
    store(hn::Xor(hn::Xor(load(words + ahead), hn::ShiftRight<1>(mixed)),
                  hn::And(hn::BitCast(Tag<uint32_t>(), odd), splat(0x9908B0DFU))),
          words + i);
  };
  step(0, kAhead);
  store(load(words), words + kWords);
  int i = kStep;
  for (; i + kAhead < kWords; i += kStep) step(i, i + kAhead);
  for (; i < kWords; i += kStep) step(i, i + kAhead - kWords);
}

HWY_INLINE Words tempered(Words y) {
  y = hn::Xor(y, hn::ShiftRight<11>(y));
  y = hn::Xor(y, hn::And(hn::ShiftLeft<7>(y), splat(0x9D2C5680U)));
  y = hn::Xor(y, hn::And(hn::ShiftLeft<15>(y), splat(0xEFC60000U)));
  return hn::Xor(y, hn::ShiftRight<18>(y));
}

}  // namespace

void draw_words(Twister& twister, uint32_t* to, int64_t count) {
  for (int64_t done = 0; done < count;) {
    if (twister.used == Twister::kWords) twist(twister.words.data()), twister.used = 0;
    const auto some =
        static_cast<int>(std::min<int64_t>(count - done, Twister::kWords - twister.used));
    if (to != nullptr) {
      const uint32_t* const from = &twister.words[twister.used];
      for_each_vector<uint32_t>(some, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
        lanes.store(tempered(load(from + i)), to + done + i);
      });
    }
    twister.used += some, done += some;
  }
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

uint32_t Twister::next() {
  if (used == kWords) {
    for (int i = 0; i < kWords; ++i) {
      const uint32_t mixed = (words[i] & 0x80000000U) | (words[(i + 1) % kWords] & 0x7FFFFFFFU);
      words[i] = words[(i + 397) % kWords] ^ mixed >> 1 ^ (mixed % 2 * 0x9908B0DFU);
    }
    used = 0;
  }
  uint32_t y = words[used++];
  y ^= y >> 11;
  y ^= y << 7 & 0x9D2C5680U;
  y ^= y << 15 & 0xEFC60000U;
  return y ^ y >> 18;
}

void Twister::draw(uint32_t* to, int64_t count) {
  CLIFFLESS_DISPATCH(draw_words, *this, to, count);
}

}  // namespace cliffless
#endif
