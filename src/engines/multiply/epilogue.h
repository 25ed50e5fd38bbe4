// What becomes of float32 sums before they leave the registers, or L1. A row is a pixel or a token,
// and a column is a channel.
#pragma once

#include <cmath>
#include <span>

#include "engines/map/map.h"

namespace cliffless {

struct Rows {
  float* data = nullptr;
  int64_t pitch = 0;

  Rows at(int64_t row, int64_t col) const {
    return {data != nullptr ? data + row * pitch + col : nullptr, pitch};
  }
};

// functions(clamp(sums * scale + shift + residual)) + addend. Each part is optional.
struct Epilogue {
  struct Function {
    map::Kernel kernel;  // of one operand
    map::Parameters parameters;
  };

  Rows scale, shift;  // with pitch 0
  Rows residual;
  float low = -INFINITY, high = INFINITY;
  std::span<const Function> functions;
  Rows addend;

  // The same, for a block that starts at this row and column.
  Epilogue at(int64_t row, int64_t col) const {
    return {scale.at(0, col), shift.at(0, col),   residual.at(row, col), low, high,
            functions,        addend.at(row, col)};
  }
  // Whether any of it is left once the sums are stored.
  bool has_tail() const { return !functions.empty() || addend.data != nullptr; }
};

// Applies all of an epilogue. `sums` may be `to`.
void finish_rows(const Epilogue& epilogue, Rows sums, Rows to, int64_t rows, int64_t cols);
// Applies its functions and its addend, in place.
void finish_tail(const Epilogue& epilogue, Rows values, int64_t rows, int64_t cols);

}  // namespace cliffless
