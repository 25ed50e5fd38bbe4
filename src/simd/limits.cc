#include "simd/limits.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

#include "core/integer.h"
#include "core/parallel.h"
#include "core/platform.h"
#include "core/workspace.h"
#include "engines/multiply/tile-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET

// The number of multiply-adds done, of a vector each. `values` holds kLanes floats.
int64_t limit_multiply(int64_t steps, float* values) {
  constexpr int kChains = kRegisters / 2 + 4;  // more than latency times ports
  Vec<float> sums[kChains];
  const Vec<float> factor = load(values);
  CLIFFLESS_UNROLL
  for (int i = 0; i < kChains; ++i) sums[i] = splat(static_cast<float>(i));
  for (int64_t step = 0; step < steps; ++step) {
    CLIFFLESS_UNROLL
    for (Vec<float>& sum : sums) sum = hn::MulAdd(sum, factor, sum);  // NEON overwrites the addend
  }
  CLIFFLESS_UNROLL
  for (int i = 1; i < kChains; ++i) sums[0] = hn::Add(sums[0], sums[i]);
  store(sums[0], values);
  return steps * kChains;
}

// Four streams keep more cache misses in flight than one. `count` is a multiple of 64.
void limit_read(float* values, int64_t count) {
  Vec<float> bits[4][1];
  clear<float>(bits);
  for (int64_t i = 0; i < count / 4; i += kLanes<float>) {
    CLIFFLESS_UNROLL
    for (int s = 0; s < 4; ++s) bits[s][0] = hn::Or(bits[s][0], load(values + s * (count / 4) + i));
  }
  store(hn::Or(hn::Or(bits[0][0], bits[1][0]), hn::Or(bits[2][0], bits[3][0])), values);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

namespace {

// The least time of that many rounds, and of any more that start within `patience`.
double least_seconds(int rounds, std::chrono::milliseconds patience, FunctionRef<void()> body) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + patience;
  std::chrono::duration<double> best{1e9};
  for (int round = 0; round < rounds || Clock::now() < deadline; ++round) {
    const auto start = Clock::now();
    body();
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return best.count();
}

// The least time in which every thread runs `body` once.
double best_seconds(FunctionRef<void(int64_t)> body) {
  return least_seconds(3, std::chrono::milliseconds(50),
                       [&] { parallel_each(thread_count(), thread_count(), body); });
}

// The least of a few runs on this thread, over the time that the nominal core would take.
double slowness(double nominal_seconds, FunctionRef<void()> body) {
  const double seconds = least_seconds(5, std::chrono::milliseconds(0), body);
  const double steps = std::round(2 * std::log2(seconds / nominal_seconds));
  return std::exp2(std::clamp(steps, -2.0, 6.0) / 2);
}

}  // namespace

Pace measure_pace() {
  machine();
  float values[16] = {};
  const int64_t done = CLIFFLESS_DISPATCH(limit_multiply, 10'000, values);
  Pace pace;
  pace.cycle = slowness(real(done) / 2 * kCycle,
                        [&] { CLIFFLESS_DISPATCH(limit_multiply, 10'000, values); });
  // The smaller fits any L2, and the larger none.
  constexpr int64_t kSmall = 128 << 10, kLarge = 6 << 20;
  auto* const block = static_cast<float*>(platform::map_pages(kLarge, platform::Pages::kUsual));
  if (block == nullptr) return pace;
  std::memset(block, 0, kLarge);
  const auto reading = [&](int64_t bytes) {
    const int64_t repeats = kLarge / bytes;
    return slowness(real(repeats) * memory_seconds(real(bytes)), [&] {
      for (int64_t i = 0; i < repeats; ++i) CLIFFLESS_DISPATCH(limit_read, block, bytes / 4);
    });
  };
  // Kernels write as well as read, and rarely beat the nominal rates even where reading does.
  pace.own_cache = std::max(reading(kSmall), pace.cycle);
  pace.memory = std::max(reading(kLarge), 1.0);
  platform::unmap_pages(block, kLarge);
  return pace;
}

double peak_flops(DType dtype) {
  const int64_t lanes = machine().lanes(dtype);
  int64_t done = 0;
  const double seconds = best_seconds([&](int64_t thread) {
    float values[16] = {};
    const int64_t count = CLIFFLESS_DISPATCH(limit_multiply, 200'000, values);
    if (thread == 0) done = count;
  });
  return real(2 * done * lanes * thread_count()) / seconds;
}

double reading_seconds(int64_t bytes) {
  machine();
  // No cache holds more than this, so the time for more is in proportion.
  const int64_t share =
      round_up(std::clamp<int64_t>(bytes, 1, 1 << 29), 256 * int64_t{thread_count()}) / 4 /
      thread_count();
  const int64_t repeats = ceil_div(1 << 20, share);
  const Workspace<float> values(share * thread_count());
  std::memset(values.data(), 0, share * thread_count() * sizeof(float));
  const double seconds = best_seconds([&](int64_t thread) {
    for (int64_t i = 0; i < repeats; ++i)
      CLIFFLESS_DISPATCH(limit_read, &values[thread * share], share);
  });
  return seconds / real(repeats) * real(bytes) / real(4 * share * thread_count());
}

}  // namespace cliffless
#endif
