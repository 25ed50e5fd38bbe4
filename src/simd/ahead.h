// Prefetching from inside a kernel. Prefetches that came in one burst would fill the miss buffers
// and stall the arithmetic, so a kernel issues one short run at a time.
#pragma once

#include <cstdint>

#include "cliffless/view.h"

namespace cliffless {

// Memory to bring into L2: `runs` runs of `lines` cache lines, `pitch` bytes apart.
struct Ahead {
  const char* at = nullptr;
  int64_t pitch = 0;
  int64_t lines = 0;
  int64_t runs = 0;

  static Ahead range(const void* data, int64_t bytes);
  // Nothing, unless the view consists of evenly spaced runs.
  static Ahead of(const View& view);

  // Piece `index` of `count`.
  Ahead share(int64_t index, int64_t count) const {
    const int64_t first = runs * index / count;
    return {at + first * pitch, pitch, lines, runs * (index + 1) / count - first};
  }
  // The same memory in `steps` runs, if it has no gaps.
  Ahead over(int64_t steps) const;

  [[gnu::always_inline]] void step() {
    if (runs == 0) return;
    for (int64_t line = 0; line < lines; ++line) __builtin_prefetch(at + 64 * line, 0, 2);
    at += pitch;
    --runs;
  }
};

}  // namespace cliffless
