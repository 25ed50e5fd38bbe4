// Planted faults must be found, and right results must pass.
#include "select/compare.h"

#include "ops/ops.h"
#include "support.h"

namespace cliffless::test {

class CompareTest : public testing::Test {
 protected:
  using Verdict = Comparison::Verdict;

  Comparison compared(bool refereed = true) {
    const auto sample = [](std::vector<float>& values) {
      const View view = View::contiguous(values.data(), DType::kFloat32, {std::ssize(values)});
      return std::vector{Sample(view, Sample::kUsualSize)};
    };
    return compare(sample(server), sample(challenger), [&](int, int64_t place) {
      return refereed ? std::optional(Terms{exact[place], squares}) : std::nullopt;
    });
  }
  void fill(size_t count, float value) {
    server.assign(count, value);
    challenger = exact = server;
  }

  std::vector<float> server, challenger, exact;
  double squares = 1;
};

TEST_F(CompareTest, TellsRoundingFromAFaultInOneColumn) {
  fill(100000, 1);
  challenger.assign(100000, 1.00001F);
  EXPECT_EQ(compared().verdict, Verdict::kAgree);
  EXPECT_NEAR(compared().difference, 1e-5, 1e-7);
  for (size_t i = 99; i < challenger.size(); i += 100) challenger[i] = 0;
  EXPECT_EQ(compared().verdict, Verdict::kChallengerWrong);
  EXPECT_EQ(compared(false).verdict, Verdict::kUndecided);
  std::swap(server, challenger);
  EXPECT_EQ(compared().verdict, Verdict::kServerWrong);
}

TEST_F(CompareTest, NeedsNoFloatWiderThanFloat64) {
  const auto verdict = []<class T>(T a, T b) {
    const auto sample = [](T& value) {
      return std::vector{Sample(View::contiguous(&value, kDTypeOf<T>, {1}), 1)};
    };
    return compare(sample(a), sample(b), [](int, int64_t) { return std::optional<Terms>(); })
        .verdict;
  };
  EXPECT_EQ(verdict(INT64_MAX, INT64_MAX), Verdict::kAgree);
  EXPECT_EQ(verdict(INT64_MAX, INT64_MAX - 1), Verdict::kUndecided);
  for (const double size : {1e-200, 1e200}) {
    EXPECT_EQ(verdict(size, size * (1 + 1e-14)), Verdict::kAgree);
    EXPECT_EQ(verdict(size, size * 2), Verdict::kUndecided);
  }
}

TEST_F(CompareTest, NonFiniteValuesMustBeTheSameAndInTheSamePlaces) {
  for (const size_t count : {1, 50}) {
    for (const float right : {1.0F, NAN, INFINITY}) {
      for (const float given : {1.0F, NAN, INFINITY, -INFINITY}) {
        fill(count, 1);
        server[0] = exact[0] = right;
        challenger[0] = given;
        const bool same = given == right || (std::isnan(given) && std::isnan(right));
        EXPECT_EQ(compared().verdict, same ? Verdict::kAgree : Verdict::kChallengerWrong)
            << given << " for " << right;
        EXPECT_EQ(compared().difference, same ? 0 : kInf);
      }
    }
  }
}

TEST_F(CompareTest, ASumThatCancelsIsMeasuredAgainstItsTerms) {
  fill(16, 0);
  server.assign(16, 3e-7F);
  challenger.assign(16, -2e-7F);
  EXPECT_EQ(compared().verdict, Verdict::kAgree);
  EXPECT_LT(compared().difference, 1e-6);
  challenger[3] = 0.5;
  EXPECT_EQ(compared().verdict, Verdict::kChallengerWrong);
}

TEST_F(CompareTest, TwoWrongResultsHaveNoWinner) {
  fill(16, 1);
  server[2] = challenger[5] = 1e30F;
  EXPECT_EQ(compared().verdict, Verdict::kUndecided);
}

TEST_F(CompareTest, LargeIntegersMustBeEqual) {
  int64_t a = int64_t{1} << 60, b = a + 1;
  const auto sample = [](int64_t& value) {
    return std::vector{Sample(View::contiguous(&value, DType::kInt64, {1}), 1)};
  };
  const auto silent = [](int, int64_t) { return std::optional<Terms>(); };
  EXPECT_EQ(compare(sample(a), sample(a), silent).verdict, Verdict::kAgree);
  EXPECT_EQ(compare(sample(a), sample(b), silent).verdict, Verdict::kUndecided);
}

TEST(Close, AHugeValueHidesNoOtherError) {
  float expected[] = {3e9F, 1, 2, 3}, actual[] = {3e9F, 1, 2.01F, 3};
  const auto view = [](float* values) { return View::contiguous(values, DType::kFloat32, {4}); };
  EXPECT_TRUE(close(view(expected), view(expected)));
  EXPECT_FALSE(close(view(actual), view(expected)));
}

// Where a reference sums into all of its output at once, the referee has a formula of its own.
class RefereeTest : public KernelTest {
 protected:
  template <class Problem>
  void expect_same(const Op<Problem>& op, const Problem& p, std::initializer_list<View> outputs) {
    ASSERT_STREQ(op.invalid(p), nullptr);
    op.algorithms.front().run(p);
    int number = 0;
    for (const View& output : outputs) {
      for (int64_t i = 0; i < output.elements(); ++i)
        ASSERT_NEAR(op.exact(p, number, i).sum, element(output, i), 1e-9) << op.name << " at " << i;
      ++number;
    }
  }
  View values(const Sizes& sizes) { return random(sizes, DType::kFloat64, any_writable_layout()); }
  View dense(const Sizes& sizes) { return blank(sizes, DType::kFloat64); }
};
ON_EVERY_TARGET(RefereeTest);

TEST_P(RefereeTest, AgreesWithTheKernels) {
  const GridSampleBackwardProblem sampling{
      {values({2, 3, 5, 6}), values({2, 4, 3, 2}), {}, values({2, 3, 4, 3})},
      dense({2, 3, 5, 6}),
      dense({2, 4, 3, 2})};
  expect_same(grid_sample_backward_op(), sampling, {sampling.grad_input, sampling.grad_grid});

  double corners[] = {1, 0.5, 1, 6, 4, 0, 2, 0, 5, 5.5, 1, 1, 1, 3, 3};
  const RoiAlignProblem boxes{dense({2, 3, 6, 7}),
                              View::contiguous(corners, DType::kFloat64, {3, 5}),
                              values({3, 3, 2, 2})};
  expect_same(roi_align_backward_op(), boxes, {boxes.input});

  MaxPoolProblem pool{values({2, 3, 6, 7}), dense({2, 3, 4, 5}),
                      blank({2, 3, 4, 5}, DType::kInt64)};
  pool.window.size = {3, 3, 1};
  max_pool(pool);
  pool.input = dense({2, 3, 6, 7});
  expect_same(max_pool_backward_op(), pool, {pool.input});

  BatchNormProblem norm{values({4, 3, 5}), dense({4, 3, 5}), values({3}), values({3})};
  norm.mean = dense({3}), norm.invstd = dense({3}), norm.training = true;
  expect_same(batch_norm_op(), norm, {norm.output, norm.mean, norm.invstd});
  const BatchNormBackwardProblem back{values({4, 3, 5}), norm.input,  norm.weight,
                                      norm.mean,         norm.invstd, dense({4, 3, 5}),
                                      dense({3}),        dense({3}),  true};
  expect_same(batch_norm_backward_op(), back, {back.grad_input, back.grad_weight, back.grad_bias});
}

}  // namespace cliffless::test
