// The float32 product whose second factor was packed beforehand, with an epilogue.
#pragma once

#include <span>

#include "core/integer.h"
#include "engines/multiply/epilogue.h"

namespace cliffless {

struct PrepackedProduct {
  int64_t rows = 0;
  int64_t cols = 0;

  // Row r of the first factor is the `runs` from a + offsets[r], one after the other.
  const float* a = nullptr;
  const int64_t* offsets = nullptr;
  std::span<const Range> runs;
  // Panels of full_panel() columns, without gaps. The last has as few whole vectors as it needs.
  const float* b = nullptr;

  Rows sums;
  bool accumulates = false;
  const Epilogue* epilogue = nullptr;
  // What the caller will read next. It is prefetched evenly during the arithmetic.
  std::span<const float> next;
};

int64_t full_panel();
void multiply(const PrepackedProduct& product);

}  // namespace cliffless
