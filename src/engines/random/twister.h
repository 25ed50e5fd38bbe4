// The 32-bit Mersenne Twister of Matsumoto and Nishimura, which is PyTorch's generator on the CPU.
#pragma once

#include <array>
#include <cstdint>

namespace cliffless {

struct Twister {
  static constexpr int kWords = 624;

  // Past the state lies room for a copy of its first vector.
  alignas(64) std::array<uint32_t, kWords + 16> words{};
  int used = kWords;

  // The plain definition.
  uint32_t next();
  // The same numbers, a vector at a time.
  void draw(uint32_t* to, int64_t count);
  // It takes about a third of the time of drawing them.
  void skip(int64_t count) { draw(nullptr, count); }
};

}  // namespace cliffless
