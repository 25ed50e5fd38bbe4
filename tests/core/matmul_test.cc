#include <cmath>

#include "core/layout.h"
#include "ops/matmul/problem.h"
#include "ops/ops.h"
#include "support.h"

namespace cliffless::test {

class MatmulTest : public KernelTest {
 protected:
  // Mostly in rows or columns, as programs have them.
  View matrices(int64_t batch, int64_t rows, int64_t cols, DType dtype, double mean) {
    const Layout layout = coin() ? Layout::kContiguous : any_layout();
    if (coin()) return random({batch, rows, cols}, dtype, layout, mean);
    return permuted(random({batch, cols, rows}, dtype, layout, mean), {0, 2, 1});
  }

  MatmulProblem problem(int64_t batch, int64_t m, int64_t k, int64_t n, DType dtype,
                        double mean = 0) {
    MatmulProblem p{matrices(batch, m, k, dtype, mean), matrices(batch, k, n, dtype, 0)};
    if (coin()) p.addend = random({batch, m, n}, dtype, coin() ? Layout::kExpanded : any_layout());
    p.alpha = one_of({1.0, 1.0, -0.5});
    p.beta = one_of({1.0, 1.0, 0.0, 3.0});
    return p;
  }

  void check(MatmulProblem p) {
    const Sizes sizes{p.a.size[0], p.a.size[1], p.b.size[2]};
    const View expected = p.output = blank(sizes, DType::kFloat64);
    matrices::reference(p);
    p.output = blank(sizes, p.a.dtype);
    for (const auto& algorithm : accepting(matmul_op(), p)) {
      p.output = blank(sizes, p.a.dtype, coin() ? Layout::kContiguous : any_writable_layout());
      algorithm.run(p);
      EXPECT_TRUE(close(p.output, expected, tolerance(p.a.dtype), 1))
          << algorithm.name << " on " << matmul_op().key(p).text();
    }
    release();
  }
};
ON_EVERY_TARGET(MatmulTest);

TEST_P(MatmulTest, MatchesTheReferenceOnRandomProblems) {
  for (int i = 0; i < 600; ++i) {
    check(
        problem(one_of({1, 1, 1, 2, 5}), near_edge(60), near_edge(70), near_edge(90), any_float()));
  }
  EXPECT_EQ(times_run("packed"), 600);
  EXPECT_EQ(times_run("packed_transposed"), 600);
  EXPECT_GT(times_run("dots"), 100);
  EXPECT_GT(times_run("rows"), 30);
  EXPECT_GT(times_run("packed_pairs"), 30);
}

TEST_P(MatmulTest, CoversEveryRegisterTile) {
  for (int64_t rows = 1; rows <= 13; ++rows) {
    for (int64_t vectors = 1; vectors <= 9; ++vectors) {
      const DType dtype = any_dtype();
      check(
          problem(1, rows, between(1, 5), vectors * machine().lanes(dtype) - between(0, 1), dtype));
    }
  }
}

TEST_P(MatmulTest, TakesAFewLastColumnsAsDotProducts) {
  for (int i = 0; i < 40; ++i) {
    const DType dtype = any_dtype();
    const int64_t lanes = machine().lanes(dtype);
    const int64_t cols = between(0, 5) * lanes + between(1, std::max<int64_t>(lanes / 4, 1));
    MatmulProblem p = problem(1, between(13, 55), between(4 * lanes, 420), cols, dtype);
    p.a = random(sizes_of(p.a), dtype);
    check(p);
  }
  EXPECT_EQ(times_run("packed"), 40);
}

TEST_P(MatmulTest, CrossesEveryKindOfBlock) {
  const int64_t shapes[][3] = {{101, 800, 70}, {3, 500, 1100}, {1, 20000, 9}, {700, 20, 130},
                               {7, 3, 5000},   {1100, 400, 2}, {60, 400, 700}};
  for (const auto& [m, k, n] : shapes) {
    for (int i = 0; i < 3; ++i) check(problem(1, m, k, n, any_float(), one_of({0, 10})));
  }
}

TEST_P(MatmulTest, StreamsAnOutputThatOutgrowsTheCache) {
  MatmulProblem p{random({1, 400, 2}, DType::kFloat64),
                  random({1, 2, 8000}, DType::kFloat64),
                  {},
                  blank({1, 400, 8000}, DType::kFloat64)};
  ASSERT_TRUE(outgrows_cache(p.output));
  matrices::packed().run(p);
  const View actual = p.output;
  p.output = blank({1, 400, 8000}, DType::kFloat64);
  matrices::reference(p);
  EXPECT_TRUE(close(actual, p.output));
}

TEST_P(MatmulTest, PutsNonFiniteValuesWhereTheDefinitionDoes) {
  for (int i = 0; i < 100; ++i) {
    const MatmulProblem p = problem(1, near_edge(20), near_edge(40), near_edge(40), any_float());
    const View& spoilt = p.addend.present() && coin() ? p.addend : coin() ? p.a : p.b;
    set_element(spoilt, between(0, spoilt.elements() - 1), one_of<double>({kNaN, kInf}));
    check(p);
  }
}

TEST(Matmul, ComputesAKnownResult) {
  float a[] = {1, 2, 3, 4};
  float b[] = {10, 1};
  float y[2] = {};
  MatmulProblem p{View::contiguous(a, DType::kFloat32, {2, 2}),
                  View::contiguous(b, DType::kFloat32, {2, 1}),
                  {},
                  View::contiguous(y, DType::kFloat32, {2, 1})};
  matmul(p);
  EXPECT_EQ(std::vector(y, y + 2), (std::vector<float>{12, 34}));
  std::swap(p.a, p.b);
  EXPECT_THROW(matmul(p), Error);
}

}  // namespace cliffless::test
