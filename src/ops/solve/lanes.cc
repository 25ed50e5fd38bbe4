// Gaussian elimination with partial pivoting, as in LAPACK. Each lane has one matrix of the batch.
#include "engines/lines/lines.h"
#include "ops/solve/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

enum Operand : uint8_t { kMatrices, kSides, kOutput, kFactors, kPivots };

template <class T, int kN>
struct Factors {
  Vec<T> m[kN][kN], pivots[kN], determinant = splat<T>(1);

  HWY_INLINE Factors(const T* from, int64_t row, int64_t column) {
    CLIFFLESS_UNROLL
    for (int i = 0; i < kN * kN; ++i)
      m[i / kN][i % kN] = load(from + i / kN * row + i % kN * column);
    CLIFFLESS_UNROLL
    for (int k = 0; k < kN; ++k) {
      Vec<T> largest = hn::Abs(m[k][k]);
      pivots[k] = splat<T>(k);
      CLIFFLESS_UNROLL
      for (int i = k + 1; i < kN; ++i) {
        pivots[k] = hn::IfThenElse(hn::Abs(m[i][k]) > largest, splat<T>(i), pivots[k]);
        largest = hn::Max(largest, hn::Abs(m[i][k]));
      }
      CLIFFLESS_UNROLL
      for (int i = k + 1; i < kN; ++i) {
        CLIFFLESS_UNROLL
        for (int j = 0; j < kN; ++j) exchange(k, i, m[k][j], m[i][j]);
      }
      determinant =
          determinant * hn::IfThenElse(pivots[k] == splat<T>(k), m[k][k], hn::Neg(m[k][k]));
      const Vec<T> divisor = hn::IfThenElse(m[k][k] == zeros<T>(), splat<T>(1), m[k][k]);
      CLIFFLESS_UNROLL
      for (int i = k + 1; i < kN; ++i) {
        m[i][k] = m[i][k] / divisor;
        CLIFFLESS_UNROLL
        for (int j = k + 1; j < kN; ++j) m[i][j] = hn::NegMulAdd(m[i][k], m[k][j], m[i][j]);
      }
    }
  }

  // Whether LAPACK, which rounds in other places, might find a pivot of 0.
  HWY_INLINE Mask<T> may_be_singular() const {
    Vec<T> margin = splat<T>(1);
    CLIFFLESS_UNROLL
    for (int k = 1; k < kN; ++k) {
      Vec<T> cancelled = zeros<T>();
      CLIFFLESS_UNROLL
      for (int i = 0; i < k; ++i) cancelled = hn::Max(cancelled, hn::Abs(m[i][k]));
      margin =
          hn::Min(margin, hn::NegMulAdd(cancelled, splat(32 * std::numeric_limits<T>::epsilon()),
                                        hn::Abs(m[k][k])));
    }
    return margin <= zeros<T>();
  }

  // In the lanes where step k chose row i.
  HWY_INLINE void exchange(int k, int i, Vec<T>& a, Vec<T>& b) const {
    const Mask<T> chosen = pivots[k] == splat<T>(i);
    const Vec<T> raised = hn::IfThenElse(chosen, b, a);
    b = hn::IfThenElse(chosen, a, b), a = raised;
  }

  HWY_INLINE void solve(Vec<T> (&x)[kN]) const {
    CLIFFLESS_UNROLL
    for (int at = 0; at < kN * kN; ++at) {
      if (at % kN > at / kN) exchange(at / kN, at % kN, x[at / kN], x[at % kN]);
    }
    CLIFFLESS_UNROLL
    for (int at = 0; at < kN * kN; ++at) {
      const int i = at / kN, j = at % kN;
      if (j < i) x[i] = hn::NegMulAdd(m[i][j], x[j], x[i]);
    }
    CLIFFLESS_UNROLL
    for (int at = kN * kN - 1; at >= 0; --at) {
      const int i = at / kN, j = at % kN;
      if (j > i) x[i] = hn::NegMulAdd(m[i][j], x[j], x[i]);
      if (j == i) x[i] = x[i] / m[i][i];
    }
  }
};

template <class T, int kN>
HWY_NOINLINE void solve_block(const SolveProblem& p, const lines::Block& block) {
  const int64_t pitch = block.pitch[0], columns = p.columns();
  for (int64_t line = 0; line < block.lines; line += kLanes<T>) {
    const auto at = [&](Operand operand, int64_t row) { return block.row<T>(operand, row) + line; };
    // A solution needs the factors of the matrix itself.
    const int turns = p.factors_transposed && columns > 0 ? 2 : 1;
    Vec<T> check = zeros<T>();
    for (int turn = 0; turn < turns; ++turn) {
      const bool transposed = p.factors_transposed && turn == 0;
      const Factors<T, kN> f(at(kMatrices, 0), transposed ? pitch : kN * pitch,
                             transposed ? kN * pitch : pitch);
      CLIFFLESS_UNROLL
      for (int i = 0; i < kN * kN; ++i) check = hn::MulAdd(f.m[i / kN][i % kN], zeros<T>(), check);
      if (turn == 0 && p.factors.present()) {
        CLIFFLESS_UNROLL
        for (int i = 0; i < kN * kN; ++i) store(f.m[i / kN][i % kN], at(kFactors, i));
        CLIFFLESS_UNROLL
        for (int i = 0; i < kN; ++i) store(f.pivots[i] + splat<T>(1), at(kPivots, i));
      }
      if (columns > 0) check = hn::IfThenElse(f.may_be_singular(), splat<T>(NAN), check);
      if (columns == 0) store(f.determinant, at(kOutput, 0));
      for (int64_t column = 0; column < columns && !transposed; ++column) {
        Vec<T> x[kN];
        CLIFFLESS_UNROLL
        for (int i = 0; i < kN; ++i)
          x[i] = p.sides.present() ? load(at(kSides, i * columns + column))
                                   : splat<T>(i == column ? 1 : 0);
        f.solve(x);
        check = hn::MulAdd(x[0], zeros<T>(), check);
        CLIFFLESS_UNROLL
        for (int i = 0; i < kN; ++i) store(x[i], at(kOutput, i * columns + column));
      }
    }
    if (!hn::AllFalse(Tag<T>(),
                      hn::And(hn::IsNaN(check),
                              hn::FirstN(Tag<T>(), HWY_MIN(block.lines - line, kLanes<T>)))))
      solving::throw_singular();
  }
}

template <class T>
auto* solver_of(int64_t order) {
  return order == 2 ? &solve_block<T, 2> : order == 3 ? &solve_block<T, 3> : &solve_block<T, 4>;
}

}  // namespace

void solve_lanes(const SolveProblem& p, const lines::Job& job) {
  auto* const kernel = p.matrices.dtype == DType::kFloat32 ? solver_of<float>(p.order())
                                                           : solver_of<double>(p.order());
  lines::run(lines::Plan(job), [&](lines::Blocks& blocks) {
    while (const lines::Block* block = blocks.next()) kernel(p, *block);
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::solving {
namespace {

lines::Job job_of(const SolveProblem& p) {
  const DType dtype = p.matrices.dtype;
  const lines::Use write = lines::Use::kWrite;
  return {.outer = p.batch_rank(),
          .operands = {{{p.matrices, dtype},
                        {p.sides, dtype},
                        {p.output, dtype, write},
                        {p.factors, dtype, write},
                        {p.pivots, dtype, write}}},
          .cycles = real(p.order() * p.order() * (p.order() + p.columns())) * 4 /
                    real(machine().lanes(dtype))};
}

}  // namespace

Algorithm<SolveProblem> lanes() {
  return {"lanes", &accept_all<SolveProblem>,
          [](const SolveProblem& p) { return 3e-6 + threaded(lines::seconds(job_of(p))); },
          [](const SolveProblem& p) { CLIFFLESS_DISPATCH(solve_lanes, p, job_of(p)); }};
}

}  // namespace cliffless::solving
#endif
