// Softmax where lines lie side by side. Each pass walks wide rows of memory from end to end, with
// the statistics of all their lines in arrays, so nothing needs to be staged.
#include "engines/lines/lines.h"
#include "ops/normalize/problem.h"
#include "simd/machine.h"
#include "simd/math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// Calls body(row, rows, column, lanes) with up to 4 rows at a time, which share their statistics.
template <class T, class Body>
HWY_INLINE void walk(Range rows, int64_t width, const Body& body) {
  const auto across = [&](int64_t row, auto count) CLIFFLESS_BODY {
    for_each_vector<T>(width,
                       [&](int64_t i, auto lanes) CLIFFLESS_BODY { body(row, count, i, lanes); });
  };
  int64_t row = rows.first;
  for (; row + 4 <= rows.end(); row += 4) across(row, std::integral_constant<int, 4>());
  for (; row < rows.end(); ++row) across(row, std::integral_constant<int, 1>());
}

template <class T, bool kLog>
HWY_NOINLINE void softmax_columns(const lines::Block& block, T* peaks, T* totals, T* sums) {
  const int64_t width = block.lines, length = block.piece.count, in = block.pitch[0],
                out = block.pitch[1];
  const T* const from = block.row<T>(0, 0);
  T* const to = block.row<T>(1, 0);
  std::fill_n(peaks, round_up(width, kLanes<T>), -INFINITY);
  std::fill_n(totals, round_up(width, kLanes<T>), 0);
  walk<T>({0, length}, width, [=](int64_t row, auto count, int64_t i, auto lanes) CLIFFLESS_BODY {
    constexpr int kRows = count();
    Vec<T> peak = load(peaks + i);
    CLIFFLESS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      hwy::Prefetch(from + (row + r + kRows) * in + i);
      peak = hn::Max(peak, lanes.load(from + (row + r) * in + i));
    }
    store(peak, peaks + i);
  });
  // Runs of rows are summed apart, which bounds the rounding errors of long lines.
  const Split runs{length, 512};
  for (int64_t run = 0; run < runs.pieces(); ++run) {
    std::fill_n(sums, round_up(width, kLanes<T>), 0);
    walk<T>(runs[run], width, [=](int64_t row, auto count, int64_t i, auto lanes) CLIFFLESS_BODY {
      constexpr int kRows = count();
      Vec<T> e[kRows], sum = zeros<T>();
      CLIFFLESS_UNROLL
      for (int r = 0; r < kRows; ++r) {
        hwy::Prefetch(to + (row + r + kRows) * out + i);
        hwy::Prefetch(from + (row + r + kRows) * in + i);
        sum = sum + (e[r] = exponential_of_negative(lanes.load(from + (row + r) * in + i) -
                                                    load(peaks + i)));
      }
      CLIFFLESS_UNROLL
      for (int r = 0; r < (kLog ? 0 : kRows); ++r) lanes.store(e[r], to + (row + r) * out + i);
      store(load(sums + i) + sum, sums + i);
    });
    for (int64_t i = 0; i < width; i += kLanes<T>)
      store(load(totals + i) + load(sums + i), totals + i);
  }
  for (int64_t i = 0; i < width; i += kLanes<T>)
    store(kLog ? logarithm(load(totals + i)) : splat<T>(1) / load(totals + i), totals + i);
  walk<T>({0, length}, width, [=](int64_t row, auto count, int64_t i, auto lanes) CLIFFLESS_BODY {
    constexpr int kRows = count();
    const Vec<T> peak = load(peaks + i), total = load(totals + i);
    CLIFFLESS_UNROLL
    for (int r = 0; r < kRows; ++r) {
      T* const at = to + (row + r) * out + i;
      hwy::Prefetch(at + kRows * out);
      lanes.store(
          kLog ? lanes.load(from + (row + r) * in + i) - peak - total : lanes.load(at) * total, at);
    }
  });
}

}  // namespace

void softmax_side_by_side(const NormalizeProblem& p, const lines::Job& job) {
  const lines::Plan plan(job);
  const auto as = [&]<class T>(T) {
    auto* const kernel = p.function == NormalizeProblem::kSoftmax ? &softmax_columns<T, false>
                                                                  : &softmax_columns<T, true>;
    lines::run(plan, [&](lines::Blocks& blocks) {
      const int64_t most = plan.most_lines();
      const Workspace<T> statistics(3 * most);
      while (const lines::Block* block = blocks.next())
        kernel(*block, &statistics[0], &statistics[most], &statistics[2 * most]);
    });
  };
  p.input.dtype == DType::kFloat64 ? as(double{}) : as(float{});
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::normalizing {
namespace {

lines::Job columns_job(const NormalizeProblem& p) {
  const DType dtype = compute_dtype(p.input.dtype);
  const bool in_place =
      dtype == p.input.dtype && is_contiguous(p.input) && p.input.stride[p.dim] >= 256;
  return {.outer = p.input.rank - 1,
          .operands = {{{lines::line_last(p.input, p.dim), dtype},
                        {lines::line_last(p.output, p.dim), dtype, lines::Use::kWrite}}},
          .cycles = real(p.input.size[p.dim]) * 8 / real(machine().lanes(dtype)),
          .walks_rows = true,
          .is_exact = true,
          .fewest_lines = in_place ? 256 : 1};
}

}  // namespace

Algorithm<NormalizeProblem> columns() {
  return {"columns",
          [](const NormalizeProblem& p) -> Refusal {
            if (p.function > NormalizeProblem::kLogSoftmax)
              return "it has only softmax and its logarithm";
            if (p.input.elements() < lines::kPack * p.input.size[p.dim])
              return "there are too few lines";
            return fastest_dim(p.output) == p.dim ? "the lines do not lie side by side" : nullptr;
          },
          [](const NormalizeProblem& p) { return 2e-6 + threaded(lines::seconds(columns_job(p))); },
          [](const NormalizeProblem& p) {
            CLIFFLESS_DISPATCH(softmax_side_by_side, p, columns_job(p));
          }};
}

}  // namespace cliffless::normalizing
#endif
