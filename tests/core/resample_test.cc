// Resizing and pooling.
#include "core/element.h"
#include "ops/ops.h"
#include "ops/pool_window.h"
#include "support.h"

namespace cliffless::test {

class ResampleTest : public KernelTest {
 protected:
  // A `large` image takes several tiles.
  Sizes random_sizes(int64_t axes, bool large) {
    Sizes sizes{between(1, 2),
                large ? one_of({1, 3, 5}) : one_of<int64_t>({1, 3, 8, near_edge(70)})};
    for (int axis = 0; axis < axes; ++axis)
      sizes.push_back(large ? between(150, 400) : near_edge(axes == 3 ? 7 : 60 / axes));
    return sizes;
  }

  // Also gives the output's sizes.
  PoolWindow random_window(Sizes& input, Sizes& output, bool dilated) {
    PoolWindow w;
    const bool ceil_mode = coin();
    output = input;
    for (int axis = 0; axis + 2 < std::ssize(input); ++axis) {
      w.size[axis] = one_of({1, 2, 3, 3, 5});
      w.stride[axis] = between(1, 4);
      w.padding[axis] = between(0, w.size[axis] / 2);
      w.dilation[axis] = dilated ? one_of({1, 1, 3}) : 1;
      while ((output[axis + 2] = pooled_size(w, axis, input[axis + 2], ceil_mode)) == 0)
        ++input[axis + 2];
    }
    return w;
  }

  void sprinkle(const View& view, double value) {
    for (int k = 0; k < 3; ++k) set_element(view, between(0, view.elements() - 1), value);
  }

  template <class Problem>
  void check_both_ways(const Op<Problem>& forward, const Op<Problem>& backward, Problem p,
                       const Sizes& input, const Sizes& output, DType dtype) {
    p.input = random(input, dtype, any_layout(), 0, is_float(dtype) ? 1 : 70);
    p.output = blank(output, dtype, any_writable_layout());
    if (is_float(dtype) && coin()) sprinkle(p.input, kNaN);
    check_against_reference(forward, p, &Problem::output);
    if (is_float(dtype)) {
      p.input = blank(input, dtype, any_writable_layout());
      p.output = random(output, dtype, any_layout());
      check_against_reference(backward, p, &Problem::input);
    }
    release();
  }
};
ON_EVERY_TARGET(ResampleTest);

TEST_P(ResampleTest, ResizeAndItsGradientMatchTheReference) {
  for (int i = 0; i < 300; ++i) {
    const bool bytes = i % 3 == 0, large = i < 10;
    const int64_t axes = bytes || large ? 2 : between(1, 3);
    const Sizes input = random_sizes(axes, large);
    Sizes output = random_sizes(axes, large && coin());
    std::copy_n(input.begin(), coin() ? 2 : 3, output.begin());
    ResizeProblem p{.mode = static_cast<ResizeMode>(between(0, 3))};
    if (p.mode >= ResizeMode::kLinear) p.align_corners = coin(), p.antialias = coin();
    check_both_ways(resize_op(), resize_backward_op(), p, input, output,
                    bytes ? DType::kUInt8 : any_float());
  }
  EXPECT_GT(times_run("rows"), 400);
  EXPECT_GT(times_run("channels"), 150);
  expect_gpu_runs(10);
}

TEST_P(ResampleTest, PlainInterpolationOfImagesMatchesTheReference) {
  for (int i = 0; i < 100; ++i) {
    const Sizes input = random_sizes(2, i < 4);
    Sizes output = random_sizes(2, false);
    std::copy_n(input.begin(), one_of({2, 2, 3}), output.begin());
    ResizeProblem p{.mode = coin() ? ResizeMode::kLinear : ResizeMode::kCubic,
                    .align_corners = coin()};
    check_both_ways(resize_op(), resize_backward_op(), p, input, output, any_float());
  }
  expect_gpu_runs(100);
}

TEST_P(ResampleTest, AveragePoolingAndItsGradientMatchTheReference) {
  for (int i = 0; i < 200; ++i) {
    Sizes input = random_sizes(i < 4 ? 2 : between(1, 3), i < 4), output;
    AvgPoolProblem p{.window = random_window(input, output, false),
                     .adaptive = i % 4 == 0,
                     .count_include_pad = coin(),
                     .divisor = one_of({0, 0, 3})};
    check_both_ways(avg_pool_op(), avg_pool_backward_op(), p, input, output, any_float());
  }
  EXPECT_GT(times_run("rows"), 300);
  EXPECT_GT(times_run("channels"), 100);
}

TEST_P(ResampleTest, MaxPoolingAndItsGradientMatchTheReference) {
  for (int i = 0; i < 300; ++i) {
    Sizes input = random_sizes(i < 8 ? 2 : between(1, 3), i < 8), output;
    const DType dtype = any_float();
    MaxPoolProblem p{.window = random_window(input, output, true)};
    p.input = random(input, dtype, any_layout());
    if (coin()) {
      for (int64_t k = 0; k < p.input.elements(); ++k)
        set_element(p.input, k, one_of({-kInf, -kInf, -kInf, 0.0, 1.0}));
    }
    sprinkle(p.input, kNaN);
    p.output = blank(output, dtype, any_writable_layout());
    p.indices = blank(output, DType::kInt64, any_writable_layout());
    check_against_reference(max_pool_op(), p, &MaxPoolProblem::output);
    check_against_reference(max_pool_op(), p, &MaxPoolProblem::indices);
    sprinkle(p.indices, one_of({-1.0, 1e12}));
    p.input = blank(input, dtype, any_writable_layout());
    p.output = random(output, dtype, any_layout());
    check_against_reference(max_pool_backward_op(), p, &MaxPoolProblem::input);
    release();
  }
  EXPECT_GT(times_run("rows"), 500);
  EXPECT_GT(times_run("channels"), 300);
  EXPECT_EQ(times_run("scatter"), 300);
}

}  // namespace cliffless::test
