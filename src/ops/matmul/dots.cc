// Dot products, with lanes along the depth, for a few rows against a large matrix whose columns are
// contiguous: a linear layer at a small batch. That matrix is read once, in place, in its own
// dtype.
#include <algorithm>
#include <array>

#include "core/element.h"
#include "core/integer.h"
#include "core/parallel.h"
#include "engines/move/dense.h"
#include "engines/multiply/tile-inl.h"
#include "ops/matmul/few_rows-inl.h"
#include "simd/convert-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

template <class Stored>
struct Dots {
  using T = ComputeType<Stored>;
  static constexpr int kCols = std::min(4, kLanes<T>);
  static constexpr int kRows = kRegisters == 32 ? 6 : 2;
  // Longer sums are added up in pieces, which bounds their rounding error.
  static constexpr int64_t kLongestSum = 512 * kLanes<T>;

  // Columns are finished this many at a time.
  static constexpr int64_t kRun = 64;

  // Some rows of a, against a run of columns of b.
  struct Block {
    const T* a;
    const Stored* b;
    int64_t depth;
    int64_t b_pitch;
    int64_t cols;
    T (*totals)[kRun];
  };

  // Lane i of the result is the sum of v[i].
  static HWY_INLINE Vec<T> sum_each(const Vec<T> (&v)[kCols]) {
    const auto fold = [](Vec<T> low, Vec<T> high) CLIFFLESS_BODY {
      return hn::Add(hn::ConcatEven(Tag<T>(), high, low), hn::ConcatOdd(Tag<T>(), high, low));
    };
    Vec<T> all = fold(v[0], v[1]);
    if constexpr (kCols == 4) all = fold(all, fold(v[2], v[3]));
    CLIFFLESS_UNROLL
    for (int span = kCols; span < kLanes<T>; span *= 2) all = fold(all, all);
    return all;
  }

  template <int kCount>
  static HWY_INLINE void add_tile(const Block& block, int64_t col, Range terms) {
    const Stored* b[kCols];
    CLIFFLESS_UNROLL
    for (int c = 0; c < kCols; ++c)
      b[c] = block.b + std::min(col + c, block.cols - 1) * block.b_pitch;
    Vec<T> sums[kCount][kCols];
    clear<T>(sums);
    for_each_vector<T>(terms.count, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
      const int64_t k = terms.first + i;
      Vec<T> column[kCols];
      CLIFFLESS_UNROLL
      for (int c = 0; c < kCols; ++c) {
        column[c] = load_as(lanes, b[c] + k);
        __builtin_prefetch(b[c] + k + kCols * block.b_pitch, 0, 2);
      }
      CLIFFLESS_UNROLL
      for (int r = 0; r < kCount; ++r) {
        const Vec<T> row = in_register<T>(lanes.load(block.a + r * block.depth + k));
        CLIFFLESS_UNROLL
        for (int c = 0; c < kCols; ++c) sums[r][c] = hn::MulAdd(row, column[c], sums[r][c]);
      }
    });
    const hn::CappedTag<T, kCols> few;
    CLIFFLESS_UNROLL
    for (int r = 0; r < kCount; ++r) {
      HWY_ALIGN T lanes[kLanes<T>];
      store(sum_each(sums[r]), lanes);
      T* const totals = block.totals[r] + col;
      hn::StoreU(hn::Add(hn::Load(few, lanes), hn::LoadU(few, totals)), few, totals);
    }
  }

  template <int kCount>
  static void add_run(const Block& given) {
    const Block block = given;  // which the stores cannot alias
    for (int r = 0; r < kCount; ++r)
      std::fill_n(block.totals[r], round_up(block.cols, kLanes<T>), T{0});
    for (int64_t col = 0; col < block.cols; col += kCols) {
      for (int64_t k = 0; k < block.depth; k += kLongestSum) {
        add_tile<kCount>(block, col, {k, std::min(kLongestSum, block.depth - k)});
      }
    }
  }

  static void run(const MatmulProblem& p, int workers) {
    static constexpr auto kKernels = kernel_table<kRows>([](auto i) { return &add_run<i + 1>; });
    const Dense<T> a(p.a);
    const int64_t depth = p.a.size[2];
    const Split rows = Split::even(p.a.size[1], kRows);
    // A run stays in cache while the tiles of rows pass it.
    const int64_t cached = machine().l2_bytes / 4 / depth / size_of(p.b.dtype);
    const int64_t share = ceil_div(p.a.size[0] * p.b.size[2], workers > 1 ? 4 * workers : 1);
    const Split runs = Split::even(p.b.size[2], std::min({kRun, cached, share}), kCols);
    parallel_each(p.a.size[0] * runs.pieces(), workers, [&](int64_t matrix) HWY_ATTR {
      const Range cols = runs.take(matrix);
      T totals[kRows][kRun];
      for (int64_t row = 0; row < rows.total; row += rows.step) {
        const int64_t count = std::min(rows.step, rows.total - row);
        kKernels[count - 1]({a.data() + (matrix * rows.total + row) * depth,
                             p.b.as<Stored>() + matrix * p.b.stride[0] + cols.first * p.b.stride[2],
                             depth, p.b.stride[2], cols.count, totals});
        for (int64_t r = 0; r < count; ++r) finish_row<Stored>(p, matrix, row + r, cols, totals[r]);
      }
    });
  }
};

}  // namespace

void matmul_dots(const MatmulProblem& p, int workers) {
  constexpr std::array kRuns{&Dots<float>::run, &Dots<double>::run, &Dots<Float16>::run,
                             &Dots<BFloat16>::run};
  kRuns[static_cast<int>(p.a.dtype)](p, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::matrices {
namespace {

constexpr int64_t kMostRows = 64;

Refusal refuse(const MatmulProblem& p) {
  if (const Refusal reason = refuse_integers(p)) return reason;
  const int rows = p.a.rank - 2;
  const int cols = rows + 1;
  if (std::min(p.a.size[rows], p.b.size[cols]) > kMostRows) return "both factors are large";
  const int64_t step = p.a.size[rows] <= p.b.size[cols] ? p.b.stride[rows] : p.a.stride[cols];
  return step == 1 || p.a.size[cols] == 1 ? nullptr
                                          : "the larger factor is not contiguous along the sum";
}

double serial_seconds(const MatmulProblem& p) {
  const double vectors = real(ceil_div(p.a.size[2], machine().lanes(p.a.dtype)));
  const bool rows_in_l1 = bytes_of(p.a) / real(p.a.size[0]) < real(machine().l1_bytes) / 2;
  const double per_output = vectors * (p.a.size[1] == 1 ? 1 : rows_in_l1 ? 0.6 : 0.8) + 4;
  const double arithmetic =
      (real(p.output.elements()) * per_output + real(p.a.size[0]) * 170) * kCycle;
  const double memory = memory_seconds(bytes_of(p.a) + bytes_of(p.b));
  return std::max(arithmetic, memory) + 0.2 * std::min(arithmetic, memory);
}

}  // namespace

Algorithm<MatmulProblem> dots() {
  return {"dots", &refuse,
          [](const MatmulProblem& p) { return threaded(serial_seconds(oriented(p))) + 0.7e-6; },
          [](const MatmulProblem& problem) {
            const MatmulProblem p = oriented(problem);
            CLIFFLESS_DISPATCH(matmul_dots, p, workers_for(serial_seconds(p)));
          }};
}

}  // namespace cliffless::matrices
#endif
