// Prefetching from inside a kernel. Prefetches that came in one burst would fill the miss buffers
// and stall the arithmetic, so a kernel issues one short run at a time.
#pragma once

#include <cstdint>

#include "cliffless/view.h"

namespace cliffless {

// Memory to bring into L2: `runs` runs of `lines` cache lines, `pitch` bytes apart. After every
// `plane` runs, the address moves on by another `jump` bytes.
struct Ahead {
  const char* at = nullptr;
  int64_t pitch = 0;
  int64_t lines = 0;
  int64_t runs = 0;
  int64_t plane = INT64_MAX;
  int64_t jump = 0;
  int64_t done = 0;      // runs of the current plane
  int64_t per_step = 1;  // runs

  static Ahead range(const void* data, int64_t bytes);
  // Nothing, unless the view consists of planes of runs.
  static Ahead of(const View& view);

  // Piece `index` of `count`.
  Ahead share(int64_t index, int64_t count) const;
  // The same memory, spread over `steps` calls of step().
  Ahead over(int64_t steps) const;

  [[gnu::always_inline]] void step() {
    if (runs == 0) return;
    int64_t left = per_step;
    do {
      for (int64_t line = 0; line < lines; ++line) __builtin_prefetch(at + 64 * line, 0, 2);
      at += pitch;
      if (++done == plane) at += jump, done = 0;
    } while (--runs > 0 && --left > 0);
  }
};

}  // namespace cliffless
