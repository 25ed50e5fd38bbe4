// A few rows against a large matrix whose rows are contiguous, as GPT-2 stores its weights. That
// matrix is read once, in place and in its own dtype, and its rows are added up in L1.
#include "core/parallel.h"
#include "engines/move/dense.h"
#include "ops/matmul/few_rows-inl.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// Adds kDeep rows of b, each times its factor, to each row of the sums.
template <int kDeep, class Stored, class T>
HWY_INLINE void add_rows(T* sums, int64_t pitch, const T* a, int64_t rows, int64_t depth,
                         const Stored* b, int64_t b_pitch, int64_t cols) {
  constexpr int kN = kLanes<T>;
  const auto columns = [&]<int kWide>(int64_t c, auto lanes) CLIFFLESS_BODY {
    Vec<T> values[kDeep][kWide];
    CLIFFLESS_UNROLL
    for (int i = 0; i < kDeep * kWide; ++i)
      values[i / kWide][i % kWide] = load_as(lanes, b + i / kWide * b_pitch + c + i % kWide * kN);
    CLIFFLESS_UNROLL
    for (int k = 0; k < kDeep; ++k) __builtin_prefetch(b + (k + 2 * kDeep) * b_pitch + c, 0, 2);
    for (int64_t r = 0; r < rows; ++r) {
      CLIFFLESS_UNROLL
      for (int v = 0; v < kWide; ++v) {
        Vec<T> sum = load(sums + r * pitch + c + v * kN);
        CLIFFLESS_UNROLL
        for (int k = 0; k < kDeep; ++k)
          sum = hn::MulAdd(splat(a[r * depth + k]), values[k][v], sum);
        store(sum, sums + r * pitch + c + v * kN);
      }
    }
  };
  int64_t c = 0;
  for (; c + 2 * kN <= cols; c += 2 * kN) columns.template operator()<2>(c, Whole<T>());
  for (; c < cols; c += kN) columns.template operator()<1>(c, Partial<T>(cols - c));
}

template <class Stored>
void rows_as(const MatmulProblem& p, int workers) {
  using T = ComputeType<Stored>;
  constexpr int kDeep = 4;
  const Dense<T> a(p.a);
  const int64_t rows = p.a.size[1], depth = p.a.size[2], b_pitch = p.b.stride[1];
  const int64_t fitting = machine().l1_bytes / 2 / (rows * size_of(kDTypeOf<T>));
  const Split runs = Split::into(
      p.b.size[2], round_up(ceil_div(p.b.size[2], fitting), p.a.size[0] < workers ? workers : 1),
      32);
  // Longer sums are added up in pieces, which bounds their rounding error.
  const Split pieces{depth, 512};
  parallel(p.a.size[0] * runs.pieces(), workers, [&](Tasks& tasks) HWY_ATTR {
    const int64_t pitch = spread_pitch(runs.step, kDTypeOf<T>), count = rows * pitch;
    const Workspace<T> sums(count), totals(count);
    for (int64_t matrix = 0; tasks.next(matrix);) {
      const Range cols = runs.take(matrix);
      const T* const factors = a.data() + matrix * rows * depth;
      const Stored* const b = p.b.as<Stored>() + matrix * p.b.stride[0] + cols.first;
      std::fill_n(totals.data(), count, T{0});
      for (int64_t piece = 0; piece < pieces.pieces(); ++piece) {
        std::fill_n(sums.data(), count, T{0});
        int64_t k = pieces[piece].first;
        const int64_t end = pieces[piece].end();
        const auto all_rows = [&](auto how_many) CLIFFLESS_BODY {
          for (; k + kDeep <= end; k += kDeep)
            add_rows<kDeep>(sums.data(), pitch, factors + k, how_many, depth, b + k * b_pitch,
                            b_pitch, cols.count);
        };
        rows == 1 ? all_rows(std::integral_constant<int64_t, 1>()) : all_rows(rows);
        for (; k < end; ++k)
          add_rows<1>(sums.data(), pitch, factors + k, rows, depth, b + k * b_pitch, b_pitch,
                      cols.count);
        for (int64_t i = 0; i < count; i += kLanes<T>)
          store(load(&totals[i]) + load(&sums[i]), &totals[i]);
      }
      for (int64_t r = 0; r < rows; ++r) finish_row<Stored>(p, matrix, r, cols, &totals[r * pitch]);
    }
  });
}

}  // namespace

void matmul_rows(const MatmulProblem& p, int workers) {
  constexpr std::array kRuns{&rows_as<float>, &rows_as<double>, &rows_as<Float16>,
                             &rows_as<BFloat16>};
  kRuns[static_cast<int>(p.a.dtype)](p, workers);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::matrices {
namespace {

Refusal refuse(const MatmulProblem& problem) {
  if (const Refusal reason = refuse_integers(problem)) return reason;
  const MatmulProblem p = oriented(problem);
  if (p.a.size[1] > 16) return "both factors are large";
  return p.b.stride[2] == 1 ? nullptr : "the larger factor is not contiguous across the sum";
}

double serial_seconds(const MatmulProblem& p) {
  const double vectors = real(p.a.size[0] * p.a.size[2]) *
                         (real(ceil_div(p.b.size[2], machine().lanes(p.a.dtype))) + 2);
  const double arithmetic =
      (vectors * (0.75 * real(p.a.size[1]) + 0.4) + real(p.a.size[0]) * 200) * kCycle;
  const double memory = memory_seconds(bytes_of(p.a) + bytes_of(p.b));
  return std::max(arithmetic, memory) + 0.2 * std::min(arithmetic, memory);
}

}  // namespace

Algorithm<MatmulProblem> rows() {
  return {"rows", &refuse,
          [](const MatmulProblem& p) { return threaded(serial_seconds(oriented(p))) + 0.9e-6; },
          [](const MatmulProblem& problem) {
            const MatmulProblem p = oriented(problem);
            CLIFFLESS_DISPATCH(matmul_rows, p, workers_for(serial_seconds(p)));
          }};
}

}  // namespace cliffless::matrices
#endif
