#include "engines/multiply/prepacked.h"

#include "engines/multiply/epilogue-inl.h"
#include "engines/multiply/tile-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

constexpr int kN = kLanes<float>;
constexpr int kPanel = kTileVectors * kN;
constexpr int kUnrolled = 4;
constexpr int kLine = 64;  // bytes
// Enough to keep up with a product of two tiles of rows.
constexpr int kMostPrefetches = HWY_MAX(kUnrolled * kPanel * 4 / kLine / 2, 1);

// Each unrolled step makes `count` prefetches, which are `step` bytes apart.
struct Stream {
  const char* at;
  int64_t count = 1, step = 0;
};

// One tile of rows, against the panels of some columns. They have kVectors vectors each, and the
// last vector has `tail` lanes.
template <int kRows, int kVectors, class Tail>
void prepacked_tiles(const PrepackedProduct& p, int64_t row, Range cols, const float* b,
                     Stream& stream) {
  const Tail tail = [&]() CLIFFLESS_BODY {
    if constexpr (std::is_empty_v<Tail>)
      return Tail();
    else
      return Tail(cols.count - (kVectors - 1) * kN);
  }();
  // A broadcast that is used once can be a part of its multiply-add, if the compiler writes that.
  using Step = std::conditional_t<kVectors == 1, PlainStep, PinnedStep>;
  const int64_t pitch = p.sums.pitch, step = stream.step, count = stream.count;
  const char* ahead = stream.at;
  const float* starts[kRows];
  CLIFFLESS_UNROLL
  for (int r = 0; r < kRows; ++r) starts[r] = p.a + p.offsets[row + r];

  for (int64_t col = cols.first; col < cols.end(); col += kVectors * kN) {
    const auto prefetch = [&](const float* line, int64_t its_pitch) CLIFFLESS_BODY {
      CLIFFLESS_UNROLL
      for (int r = 0; r < kRows; ++r, line = opaque(line + its_pitch)) {
        CLIFFLESS_UNROLL
        for (int i = 0; i < kVectors * kN; i += 16) __builtin_prefetch(line + i);
      }
    };
    float* const to = p.sums.data + row * pitch + col;
    prefetch(to, pitch);
    if (p.epilogue != nullptr && p.epilogue->residual.data != nullptr)
      prefetch(p.epilogue->residual.at(row, col).data, p.epilogue->residual.pitch);

    Vec<float> sums[kRows][kVectors];
    clear<float>(sums);
    for (const Range run : p.runs) {
      // The index counts up to 0, which spares the loop a comparison and a register.
      const float* a[kRows];
      CLIFFLESS_UNROLL
      for (int r = 0; r < kRows; ++r) a[r] = opaque(starts[r] + run.end());
      int64_t k = -run.count;
      const auto add = [&]<int kSteps>() CLIFFLESS_BODY {
        multiply_add<float, Step, kSteps>(
            kSteps, [&](int r, int64_t i) CLIFFLESS_BODY { return a[r][k + i]; },
            [&](int64_t i, int v) CLIFFLESS_BODY { return load(b + (i * kVectors + v) * kN); },
            sums);
        b += kSteps * kVectors * kN;
      };
      for (; k % kUnrolled != 0; ++k) add.template operator()<1>();
      for (; k != 0; k += kUnrolled) {
        int64_t left = count;
        do {
          __builtin_prefetch(ahead = opaque(ahead + step), 0, 2);
        } while (--left > 0);
        add.template operator()<kUnrolled>();
      }
    }

    const auto each = [&](const auto& body) CLIFFLESS_BODY {
      CLIFFLESS_UNROLL
      for (int r = 0; r < kRows; ++r) {
        CLIFFLESS_UNROLL
        for (int v = 0; v < kVectors - 1; ++v) body(sums[r][v], r, v * kN, Whole<float>());
        body(sums[r][kVectors - 1], r, (kVectors - 1) * kN, tail);
      }
    };
    if (p.accumulates) {
      each([&](Vec<float>& sum, int r, int c, auto lanes)
               CLIFFLESS_BODY { sum = sum + lanes.load(to + r * pitch + c); });
    }
    if (p.epilogue != nullptr) finish_in_registers(*p.epilogue, row, col, each);
    each([&](Vec<float>& sum, int r, int c, auto lanes)
             CLIFFLESS_BODY { lanes.store(sum, to + r * pitch + c); });
  }
  stream.at = ahead;
}

}  // namespace

int64_t panel_columns() { return kPanel; }

void multiply_prepacked(const PrepackedProduct& p) {
  static constexpr auto kFull = kernel_table<kTileRows>(
      [](auto i) { return &prepacked_tiles<i + 1, kTileVectors, Whole<float>>; });
  static constexpr auto kLast = kernel_table<kTileRows * kTileVectors>([](auto i) {
    return &prepacked_tiles<i / kTileVectors + 1, i % kTileVectors + 1, Partial<float>>;
  });
  int64_t depth = 0, steps = 0;
  for (const Range run : p.runs) depth += run.count, steps += run.count / kUnrolled;
  Stream stream{reinterpret_cast<const char*>(p.b)};
  if (!p.next.empty() && steps > 0) {
    steps *= ceil_div(p.rows, kTileRows) * ceil_div(p.cols, kPanel);
    const int64_t bytes = ceil_div(4 * std::ssize(p.next), steps);
    const int64_t count = std::min<int64_t>(ceil_div(bytes, kLine), kMostPrefetches);
    const int64_t step = std::min<int64_t>(ceil_div(bytes, count), kLine);
    stream = {reinterpret_cast<const char*>(p.next.data()) - step, count, step};
  }
  const int64_t rest = p.cols % kPanel, full = p.cols - rest;
  const bool has_tail = p.epilogue != nullptr && p.epilogue->has_tail();
  for_each_row_tile(p.rows, kTileRows, [&](int64_t row, int64_t count) CLIFFLESS_BODY {
    if (full > 0) kFull[count - 1](p, row, {0, full}, p.b, stream);
    if (rest > 0)
      kLast[(count - 1) * kTileVectors + (rest - 1) / kN](p, row, {full, rest}, p.b + full * depth,
                                                          stream);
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
