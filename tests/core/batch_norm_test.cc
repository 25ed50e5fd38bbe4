#include <cmath>

#include "ops/batch_norm/problem.h"
#include "ops/ops.h"
#include "support.h"

namespace cliffless::test {

class BatchNormTest : public KernelTest {
 protected:
  Sizes random_sizes() {
    Sizes sizes{between(2, 6), near_edge(40)};
    const int64_t axes = between(0, 3);
    for (int axis = 0; axis < axes; ++axis) sizes.push_back(near_edge(axis == axes - 1 ? 70 : 7));
    if (axes == 0) sizes[0] = between(2, 300);
    return sizes;
  }

  View parameter(const View& input, bool optional, double mean = 0) {
    if (optional && coin()) return {};
    return random({input.size[1]}, input.dtype, any_writable_layout(), mean, 0.5);
  }

  void check_forward(const View& input, bool training) {
    check_forward(input, training, any_writable_layout());
  }

  void check_forward(const View& input, bool training, Layout output_layout) {
    BatchNormProblem p{input, blank(sizes_of(input), input.dtype, output_layout),
                       parameter(input, true), parameter(input, true), parameter(input, training)};
    if (p.running_mean.present()) p.running_var = parameter(input, false, 2);
    p.training = training;
    if (training) p.mean = parameter(input, false), p.invstd = parameter(input, false);
    const auto written = {&BatchNormProblem::output, &BatchNormProblem::mean,
                          &BatchNormProblem::invstd, &BatchNormProblem::running_mean,
                          &BatchNormProblem::running_var};
    BatchNormProblem expected = p;
    for (const auto member : written) expected.*member = exact_copy(p.*member);
    normalization::reference(expected);

    BatchNormProblem before;
    for (const auto member : written) before.*member = exact_copy(p.*member);
    const auto algorithms = accepting(batch_norm_op(), p);
    ASSERT_FALSE(algorithms.empty());
    for (const auto& algorithm : algorithms) {
      for (const auto member : written) {
        for (int64_t i = 0; (p.*member).present() && i < (p.*member).elements(); ++i)
          set_element(p.*member, i, element(before.*member, i));
      }
      algorithm.run(p);
      for (const auto member : written) {
        EXPECT_TRUE(close(p.*member, expected.*member, tolerance(input.dtype), 0.1))
            << algorithm.name << " on " << batch_norm_op().key(p).text();
      }
    }
    release();
  }

  void check_backward(const View& input, bool training) {
    const Sizes sizes = sizes_of(input);
    BatchNormBackwardProblem p{random(sizes, input.dtype, any_layout()), input,
                               parameter(input, true), parameter(input, false),
                               parameter(input, false, 2)};
    if (between(0, 3) > 0) p.grad_input = blank(sizes, input.dtype, any_writable_layout());
    p.grad_weight = parameter(input, true);
    p.grad_bias = parameter(input, true);
    p.training = training;
    const auto written = {&BatchNormBackwardProblem::grad_input,
                          &BatchNormBackwardProblem::grad_weight,
                          &BatchNormBackwardProblem::grad_bias};
    BatchNormBackwardProblem expected = p;
    for (const auto member : written) expected.*member = exact_copy(p.*member);
    normalization::reference_backward(expected);

    const auto algorithms = accepting(batch_norm_backward_op(), p);
    ASSERT_EQ(algorithms.size(), 1);
    algorithms[0].run(p);
    for (const auto member : written) {
      EXPECT_TRUE(close(p.*member, expected.*member, tolerance(input.dtype), 1))
          << batch_norm_backward_op().key(p).text();
    }
    release();
  }
};
ON_EVERY_TARGET(BatchNormTest);

TEST_P(BatchNormTest, MatchesTheReferenceOnRandomProblems) {
  for (int i = 0; i < 200; ++i) {
    check_forward(random(random_sizes(), any_float(), any_layout()), coin());
    check_backward(random(random_sizes(), any_float(), any_layout()), coin());
  }
  expect_gpu_runs(200);
}

TEST_P(BatchNormTest, CrossesEveryKindOfTile) {
  for (const Sizes& sizes :
       {Sizes{1, 2, 130, 135}, {1, 1, 20000}, {40, 600}, {2, 300, 5, 5}, {1, 5, 30, 20, 19}}) {
    for (const Layout layout :
         {Layout::kContiguous, Layout::kChannelsLast, Layout::kPermuted, Layout::kSliced}) {
      check_forward(random(sizes, any_float(), layout), true);
      check_backward(random(sizes, any_float(), layout), true);
    }
  }
}

TEST_P(BatchNormTest, EvaluatesPlanesThatEndInsideAVector) {
  for (int i = 0; i < 60; ++i) {
    const Sizes sizes{between(1, 3), between(1, 30), one_of<int64_t>({between(16, 70), 196, 9001})};
    const View input = random(sizes, DType::kFloat32);
    if (coin()) set_element(input, between(0, input.elements() - 1), kNaN);
    check_forward(input, false, Layout::kContiguous);
  }
  EXPECT_EQ(times_run("flat"), 60);
}

TEST_P(BatchNormTest, VarianceSurvivesALargeMeanAnOutlierAndHugeValues) {
  const Sizes sizes{5, 6, 41, 41};
  for (const Layout layout : {Layout::kContiguous, Layout::kChannelsLast}) {
    check_forward(random(sizes, DType::kFloat32, layout, 1e5, 1), true);
    check_forward(random(sizes, DType::kFloat32, layout, 0, 1e18), true);
    check_forward(random(sizes, DType::kFloat32, layout, 7, 0), true);
    const View input = random(sizes, DType::kFloat32, layout);
    set_element(input, ((2 * 6 + 1) * 41 + 20) * 41 + 20, 1e4);  // where the first guess is taken
    check_forward(input, true);
  }
}

TEST_P(BatchNormTest, KeepsNonFiniteValuesInTheirChannel) {
  for (int i = 0; i < 40; ++i) {
    const auto spoiled = [&] {
      const View input = random(random_sizes(), any_float(), any_writable_layout());
      set_element(input, between(0, input.elements() - 1), one_of<double>({NAN, INFINITY}));
      return input;
    };
    check_forward(spoiled(), coin());
    check_backward(spoiled(), false);
  }
}

}  // namespace cliffless::test
