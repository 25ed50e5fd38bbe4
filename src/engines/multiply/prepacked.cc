#include "engines/multiply/prepacked.h"

#include "engines/multiply/epilogue-inl.h"
#include "engines/multiply/tile-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr int kN = kLanes<float>;
constexpr int kPanel = kTileVectors * kN;
constexpr int kUnrolled = 4;
// In each unrolled step. They keep up with a product of two tiles of rows or more.
constexpr int kPrefetches = HWY_MAX(kUnrolled * kPanel * 4 / 64 / 2, 1);

struct Stream {
  const char* at;
  int64_t step;  // bytes, at most a cache line
};

template <int kRows, int kVectors>
void prepacked_tile(const PrepackedProduct& p, int64_t row, int64_t col, const float* b,
                    Stream& stream) {
  const int64_t pitch = p.sums.pitch;
  float* const to = p.sums.data + row * pitch + col;
  const Rows residual = p.epilogue != nullptr ? p.epilogue->residual.at(row, col) : Rows{};
  CLIFFLESS_UNROLL
  for (int r = 0; r < kRows; ++r) {
    CLIFFLESS_UNROLL
    for (int i = 0; i < kVectors * kN; i += 16) {
      __builtin_prefetch(to + r * pitch + i, 1);
      if (residual.data != nullptr) __builtin_prefetch(residual.data + r * residual.pitch + i);
    }
  }

  Vec<float> sums[kRows][kVectors];
  clear<float>(sums);
  const char* ahead = stream.at;
  const int64_t step = stream.step;
  for (const Range run : p.runs) {
    // The index counts up to 0, which spares the loop a comparison and a register.
    const float* a[kRows];
    CLIFFLESS_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = opaque(p.a + p.offsets[row + r] + run.end());
    int64_t k = -run.count;
    const auto add = [&]<int kSteps>() CLIFFLESS_BODY {
      multiply_add<float, PinnedStep, kSteps>(
          kSteps, [&](int r, int64_t i) CLIFFLESS_BODY { return a[r][k + i]; },
          [&](int64_t i, int v) CLIFFLESS_BODY { return load(b + (i * kVectors + v) * kN); }, sums);
      b += kSteps * kVectors * kN;
      k += kSteps;
    };
    while (k % kUnrolled != 0) add.template operator()<1>();
    while (k != 0) {
      CLIFFLESS_UNROLL
      for (int i = 0; i < kPrefetches; ++i, ahead += step) __builtin_prefetch(ahead, 0, 2);
      add.template operator()<kUnrolled>();
    }
  }
  stream.at = ahead;

  const Partial<float> tail(p.cols - col - (kVectors - 1) * kN);
  const auto each = [&](const auto& body) CLIFFLESS_BODY {
    for_each_sum<float, kRows, kVectors>(tail, [&](int r, int v, auto lanes) CLIFFLESS_BODY {
      body(sums[r][v], row + r, col + v * kN, lanes);
    });
  };
  float* const first = p.sums.data;
  if (p.accumulates) {
    each([&](Vec<float>& sum, int64_t r, int64_t c, auto lanes)
             CLIFFLESS_BODY { sum = sum + lanes.load(first + r * pitch + c); });
  }
  if (p.epilogue != nullptr) finish_in_registers(*p.epilogue, each);
  each([&](Vec<float>& sum, int64_t r, int64_t c, auto lanes)
           CLIFFLESS_BODY { lanes.store(sum, first + r * pitch + c); });
}

}  // namespace

int64_t panel_columns() { return kPanel; }

void multiply_prepacked(const PrepackedProduct& p) {
  static constexpr auto kKernels = kernel_table<kTileRows * kTileVectors>(
      [](auto i) { return &prepacked_tile<i / kTileVectors + 1, i % kTileVectors + 1>; });
  int64_t depth = 0, steps = 0;
  for (const Range run : p.runs) depth += run.count, steps += run.count / kUnrolled;
  Stream stream{reinterpret_cast<const char*>(p.b), 0};
  if (!p.next.empty() && steps > 0) {
    steps *= kPrefetches * ceil_div(p.rows, kTileRows) * ceil_div(p.cols, kPanel);
    stream = {reinterpret_cast<const char*>(p.next.data()),
              std::min<int64_t>(ceil_div(4 * std::ssize(p.next), steps), 64)};
  }
  const bool has_tail = p.epilogue != nullptr && p.epilogue->has_tail();
  for_each_row_tile(p.rows, kTileRows, [&](int64_t row, int64_t count) CLIFFLESS_BODY {
    for (int64_t col = 0; col < p.cols; col += kPanel) {
      const int64_t vectors = (std::min<int64_t>(kPanel, p.cols - col) + kN - 1) / kN;
      kKernels[(count - 1) * kTileVectors + vectors - 1](p, row, col, p.b + col * depth, stream);
    }
    if (has_tail) finish_tail(p.epilogue->at(row, 0), p.sums.at(row, 0), count, p.cols);
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
int64_t cliffless::full_panel() { return CLIFFLESS_DISPATCH(panel_columns); }

void cliffless::multiply(const PrepackedProduct& product) {
  CLIFFLESS_DISPATCH(multiply_prepacked, product);
}
#endif
