// What planning and cost estimates know about the processor. No Highway types appear here.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cliffless/view.h"

namespace cliffless {

// The SIMD targets that this build holds and this CPU runs, best first: "avx512", "avx2", ...
std::vector<std::string> simd_targets();
// Makes every kernel use `name`. No kernel may be running. Throws Error.
void use_simd_target(std::string_view name);

struct Machine {
  const char* simd = "";
  int vector_bytes = 0;
  int registers = 0;  // vector registers
  int64_t l1_bytes = 0;
  int64_t l2_bytes = 0;

  int64_t lanes(DType dtype) const { return vector_bytes / (dtype == DType::kFloat64 ? 8 : 4); }
};

// For the best target, or the one that CLIFFLESS_SIMD names.
const Machine& machine();

// The least pitch for rows of `count` elements that is an odd number of cache lines, so that the
// rows spread over the cache's sets. `dtype` is one that kernels compute in.
inline int64_t spread_pitch(int64_t count, DType dtype) {
  const int64_t line = 64 / size_of(dtype);
  return ((count + line - 1) / line | 1) * line;
}

// Estimates are written for one nominal core: 3.3 GHz, two vector multiply-adds a cycle. Kernels
// plan their work by them, so that their results do not depend on a measurement.
inline constexpr double kCycle = 1 / 3.3e9;

// This machine's times as multiples of the nominal core's.
struct Pace {
  double cycle = 1;
  double own_cache = 1;  // moving data that fits L2
  double memory = 1;     // moving more than that
};

// While one lives, this thread's estimates weigh memory against arithmetic as at that pace. They
// are in seconds once they are multiplied by its `cycle`.
class AtPace {
 public:
  explicit AtPace(const Pace& pace);
  ~AtPace();
  AtPace(const AtPace&) = delete;
  AtPace& operator=(const AtPace&) = delete;

 private:
  Pace outer_;
};

// One core's time for `count` scalar multiply-adds at full vector width.
inline double multiply_add_seconds(double count, DType dtype) {
  return count / static_cast<double>(2 * machine().lanes(dtype)) * kCycle;
}

// One core's time to read and write `bytes` in all, from the cache level they would fit.
double memory_seconds(double bytes);

// Wall time for work that takes `seconds` on one core and splits evenly.
double threaded(double seconds);

inline double bytes_of(const View& view) {
  return view.present() ? static_cast<double>(view.elements() * size_of(view.dtype)) : 0;
}

// Whether an output is too large to be found in cache by its next reader. Writing it around the
// cache then saves reading each line first: a large copy goes 1.5 to 1.8 times as fast on Zen 5.
inline bool outgrows_cache(const View& output) { return bytes_of(output) >= 24 << 20; }

}  // namespace cliffless
