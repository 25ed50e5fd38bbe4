#include "engines/multiply/epilogue-inl.h"

CLIFFLESS_BEGIN_TARGET

void finish_tail_rows(const Epilogue& e, Rows values, int64_t rows, int64_t cols) {
  const int64_t together = values.pitch == cols ? rows : 1;
  for (const auto& [kernel, parameters] : e.functions) {
    for (int64_t row = 0; row < rows; row += together) {
      float* const run = values.at(row, 0).data;
      kernel(run, {run}, parameters, together * cols);
    }
  }
  for (int64_t row = 0; row < rows && e.addend.data != nullptr; ++row) {
    float* const to = values.at(row, 0).data;
    const float* const addend = e.addend.at(row, 0).data;
    for_each_vector<float>(cols, [&](int64_t col, auto lanes) CLIFFLESS_BODY {
      lanes.store(lanes.load(to + col) + lanes.load(addend + col), to + col);
    });
  }
}

void finish_all_rows(const Epilogue& given, Rows sums, Rows to, int64_t rows, int64_t cols) {
  const Epilogue e = given;  // which the stores cannot alias
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector<float>(cols, [&](int64_t col, auto lanes) CLIFFLESS_BODY {
      Vec<float> sum = lanes.load(sums.data + row * sums.pitch + col);
      finish_in_registers(e, row, col,
                          [&](const auto& body) CLIFFLESS_BODY { body(sum, 0, 0, lanes); });
      lanes.store(sum, to.data + row * to.pitch + col);
    });
  }
  if (e.has_tail()) finish_tail_rows(e, to, rows, cols);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
void cliffless::finish_rows(const Epilogue& e, Rows sums, Rows to, int64_t rows, int64_t cols) {
  CLIFFLESS_DISPATCH(finish_all_rows, e, sums, to, rows, cols);
}

void cliffless::finish_tail(const Epilogue& e, Rows values, int64_t rows, int64_t cols) {
  CLIFFLESS_DISPATCH(finish_tail_rows, e, values, rows, cols);
}
#endif
