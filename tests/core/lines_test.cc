// The ops on the lines and order engines.
#include "core/element.h"
#include "core/layout.h"
#include "ops/histogram/problem.h"
#include "ops/normalize/problem.h"
#include "ops/ops.h"
#include "ops/scan/problem.h"
#include "ops/search/problem.h"
#include "ops/solve/problem.h"
#include "ops/sort/problem.h"
#include "ops/unique/problem.h"
#include "values.h"

namespace cliffless::test {

class LinesTest : public ValuesTest {};
ON_EVERY_TARGET(LinesTest);

TEST_P(LinesTest, NormalizingMatchesTheReference) {
  using enum NormalizeProblem::Function;
  for (int i = 0; i < 200; ++i) {
    Sizes sizes = any_sizes();
    const DType dtype = any_float();
    NormalizeProblem p{static_cast<NormalizeProblem::Function>(between(0, 6)), any_dim(sizes)};
    sizes[p.dim] = std::min<int64_t>(sizes[p.dim], 150);
    p.input = random(sizes, dtype, any_layout());
    p.output = blank(sizes, dtype, any_writable_layout());
    p.epsilon = 0.1;
    if (p.is_backward()) p.gradient = random(sizes, dtype, any_layout());
    const bool has_statistics = p.function == kLayerNorm || p.function == kLayerNormBackward;
    if ((has_statistics || p.function == kRmsNorm) && coin())
      p.weight = random({sizes[p.dim]}, dtype);
    sizes[p.dim] = 1;
    if (has_statistics)
      p.mean = random(sizes, compute_dtype(dtype)), p.scale = random(sizes, compute_dtype(dtype));
    check_against_reference(normalize_op(), p, &NormalizeProblem::output);
    release();
  }
  EXPECT_EQ(times_run("rows"), 200);
  EXPECT_GT(times_run("columns"), 10);
}

TEST_P(LinesTest, ScansMatchTheReference) {
  for (int i = 0; i < 200; ++i) {
    const Sizes sizes = any_sizes();
    ScanProblem p{static_cast<ScanProblem::Function>(between(0, 4)), any_dim(sizes)};
    const DType dtype = p.function == ScanProblem::kLogSumExp ? any_float() : any_real();
    p.input = p.has_indices() || !is_float(dtype) ? values(sizes, dtype)
                                                  : random(sizes, dtype, any_layout(), 1, 1e-3);
    p.output = blank(sizes, dtype, any_writable_layout());
    if (p.has_indices()) p.indices = blank(sizes, DType::kInt64, any_writable_layout());
    check_against_reference(
        scan_op(), p, p.has_indices() && coin() ? &ScanProblem::indices : &ScanProblem::output);
    release();
  }
  EXPECT_EQ(times_run("columns"), 200);
}

TEST_P(LinesTest, SortsMatchTheReference) {
  for (int i = 0; i < 200; ++i) {
    Sizes sizes = i < 8 ? Sizes{between(5000, 30000)} : any_sizes();
    SortProblem p{static_cast<SortProblem::Function>(between(0, 3)), any_dim(sizes),
                  values(sizes, any_real())};
    p.descending = p.function <= SortProblem::kTopK && coin();
    p.is_stable = p.function != SortProblem::kSort || coin();
    if (p.function == SortProblem::kTopK) sizes[p.dim] = between(1, sizes[p.dim]);
    if (p.function >= SortProblem::kKthValue)
      p.first_rank = between(0, std::exchange(sizes[p.dim], 1) - 1);
    p.values = blank(sizes, p.input.dtype, any_writable_layout());
    p.indices = blank(sizes, DType::kInt64, any_writable_layout());
    check_against_reference(sort_op(), p, coin() ? &SortProblem::indices : &SortProblem::values);
    release();
  }
  for (const char* name : {"network", "radix", "select"}) EXPECT_GT(times_run(name), 80) << name;
}

TEST_P(LinesTest, DistinctRowsMatchTheReference) {
  for (int i = 0; i < 40; ++i) {
    const int64_t rows = between(1, 9000), width = one_of({1, 1, 2, 5});
    UniqueProblem p{random({rows, width}, any_real(), Layout::kContiguous, 0, 3),
                    blank({rows}, DType::kInt64)};
    const View distinct = blank({rows, width}, p.input.dtype);
    p.reserve = [&](int64_t /*count*/) {
      return std::pair<void*, int64_t*>(distinct.data, nullptr);
    };
    check_against_reference(unique_op(), p, &UniqueProblem::inverse);
    release();
  }
  EXPECT_EQ(times_run("radix"), 40);
}

TEST_P(LinesTest, SearchesAndHistogramsMatchTheReference) {
  for (int i = 0; i < 100; ++i) {
    const Sizes sizes = any_sizes();
    SearchProblem p{static_cast<SearchProblem::Function>(between(0, 3)), values(sizes, any_real())};
    p.list = blank({near_edge(200)}, p.input.dtype);
    for (int64_t k = 0; k < p.list.size[0]; ++k) set_element(p.list, k, real(k >> 1));
    p.output =
        blank(sizes, p.tests_membership() ? DType::kBool : DType::kInt64, any_writable_layout());
    check_against_reference(search_op(), p, &SearchProblem::output);
    const HistogramProblem counts{p.input, blank({near_edge(100)}, DType::kInt64), -2, 2};
    check_against_reference(histogram_op(), counts, &HistogramProblem::output);
    release();
  }
  EXPECT_EQ(times_run("tree"), 100);
  EXPECT_EQ(times_run("tally"), 100);
}

TEST_P(LinesTest, TinySystemsMatchTheReference) {
  for (int i = 0; i < 100; ++i) {
    const int64_t count = near_edge(100), n = between(2, 4);
    const DType dtype = any_dtype();
    SolveProblem p{static_cast<SolveProblem::Function>(between(0, 2)),
                   random({count, n, n}, dtype, any_writable_layout())};
    // Each column has its pivot in another row.
    for (int64_t k = 0; k < count * n; ++k) set_element(p.matrices, k * n + (k + k / n) % n, 20);
    const Sizes sizes =
        p.function == SolveProblem::kDeterminant
            ? Sizes{count}
            : Sizes{count, n, p.function == SolveProblem::kSolve ? between(1, 3) : n};
    if (p.function == SolveProblem::kSolve) p.sides = random(sizes, dtype, any_layout());
    p.output = blank(sizes, dtype, any_writable_layout());
    p.factors = blank({count, n, n}, dtype);
    p.pivots = blank({count, n}, DType::kInt32);
    p.factors_transposed = coin();
    check_against_reference(
        solve_op(), p,
        one_of({&SolveProblem::output, &SolveProblem::factors, &SolveProblem::pivots}));
    release();
  }
  EXPECT_EQ(times_run("lanes"), 100);
}

}  // namespace cliffless::test
