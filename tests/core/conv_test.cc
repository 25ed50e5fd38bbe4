#include <cmath>
#include <set>

#include "ops/conv/direct_plan.h"
#include "ops/conv/problem.h"
#include "ops/ops.h"
#include "support.h"

namespace cliffless::test {

class ConvTest : public KernelTest {
 protected:
  Sizes output_sizes(const ConvProblem& p) {
    Sizes sizes{p.input.size[0], convolution::output_channels(p)};
    for (int axis = 0; axis < p.input.rank - 2; ++axis) {
      const int64_t extra =
          p.transposed ? between(0, std::max(p.stride[axis], p.dilation[axis]) - 1) : 0;
      sizes.push_back(convolution::output_size(p, axis) + extra);
    }
    return sizes;
  }

  // Checks every algorithm of `op` that accepts the problem.
  void check_op(const Op<ConvProblem>& op, ConvProblem p, View ConvProblem::*result,
                Layout layout) {
    const Sizes sizes = sizes_of(p.*result);
    const DType dtype = p.input.dtype;
    const View expected = p.*result = blank(sizes, DType::kFloat64);
    op.algorithms.back().run(p);
    p.*result = blank(sizes, dtype, layout);
    for (const auto& algorithm : accepting(op, p)) {
      mark(p.*result);
      algorithm.run(p);
      EXPECT_TRUE(close(p.*result, expected, tolerance(dtype), 1))
          << algorithm.name << " on " << op.key(p).text();
    }
  }

  // The output is contiguous if one is given.
  void check(ConvProblem p) {
    const Layout layout = p.output.present() ? Layout::kContiguous : any_writable_layout();
    p.output = blank(output_sizes(p), p.input.dtype);
    check_op(conv_op(), p, &ConvProblem::output, layout);
    release();
  }

  void check_with_gradients(ConvProblem p) {
    if (!p.output.present()) p.output = random(output_sizes(p), p.input.dtype, any_layout());
    check_op(conv_op(), p, &ConvProblem::output, any_writable_layout());
    check_op(conv_backward_input_op(), p, &ConvProblem::input, any_writable_layout());
    check_op(conv_backward_weight_op(), p, &ConvProblem::weight, any_writable_layout());
    release();
  }

  // Stride 1, and enough channels.
  ConvProblem winograd_problem() {
    const int64_t axes = one_of({1, 2, 2, 2, 2, 3});
    const int64_t groups = one_of({1, 1, 1, 2});
    const int64_t taps = one_of({2, 3, 3, 3, 3, 4, 5, 6, 7});
    Sizes weight{groups * std::max<int64_t>(near_edge(34), 8), std::max<int64_t>(near_edge(20), 8)};
    Sizes input{between(1, 3), groups * weight[1]};
    ConvProblem shape;
    for (int axis = 0; axis < axes; ++axis) {
      weight.push_back(axis + 3 == axes ? between(1, 2)
                                        : one_of<int64_t>({taps, taps, taps, 1, 3}));
      shape.dilation[axis] = one_of({1, 1, 1, 1, 2, 3});
      shape.padding[axis] = between(0, 2);
      shape.stride[axis] = axis + 3 == axes ? between(1, 2) : 1;
      const int64_t reach = shape.dilation[axis] * (weight.back() - 1) + 1;
      input.push_back(std::max<int64_t>(reach - 2 * shape.padding[axis], 1) +
                      between(0, 20 / axes / axes + 2));
    }
    return with_parameters(problem(input, weight, any_float()), shape);
  }

  static ConvProblem with_parameters(ConvProblem p, const ConvProblem& shape) {
    p.stride = shape.stride;
    p.dilation = shape.dilation;
    p.padding = shape.padding;
    return p;
  }

  ConvProblem problem(const Sizes& input, const Sizes& weight, DType dtype = DType::kFloat32) {
    ConvProblem p{random(input, dtype, any_layout()), random(weight, dtype, any_layout())};
    if (coin()) p.bias = random({weight[0]}, dtype, any_layout());
    p.groups = input[1] / weight[1];
    return p;
  }

  ConvProblem random_problem() {
    const int64_t axes = one_of({1, 2, 2, 2, 3});
    const int64_t groups = one_of<int64_t>({1, 1, 2, near_edge(19)});
    const int64_t most = groups > 2 ? 2 : axes == 3 ? 5 : 14;
    Sizes input{between(1, 3), 0};
    Sizes weight{groups * between(1, most), between(1, most)};
    input[1] = groups * weight[1];
    ConvProblem shape;
    for (int axis = 0; axis < axes; ++axis) {
      weight.push_back(one_of({1, 2, 3, 3, axes == 3 ? 3 : 5}));
      shape.stride[axis] = one_of({1, 1, 1, 2, 2, 3});
      shape.dilation[axis] = one_of({1, 1, 1, 2, 3, 7});
      shape.padding[axis] = one_of({0, 1, 1, 2, 4});
      const int64_t reach = shape.dilation[axis] * (weight.back() - 1) + 1;
      input.push_back(
          std::max(near_edge(axis == axes - 1 ? 140 / axes : 9), reach - 2 * shape.padding[axis]));
    }
    return with_parameters(problem(input, weight, any_float()), shape);
  }

  // The transpose of a random problem.
  ConvProblem transposed_problem() {
    ConvProblem p = random_problem();
    p.input = random(output_sizes(p), p.input.dtype, any_layout());
    p.transposed = true;
    if (p.bias.present()) p.bias = random({convolution::output_channels(p)}, p.input.dtype);
    for (int axis = 0; axis < p.input.rank - 2; ++axis) {
      if (convolution::output_size(p, axis) < 1) p.padding[axis] = 0;
    }
    return p;
  }
};
ON_EVERY_TARGET(ConvTest);

TEST_P(ConvTest, MatchesTheReferenceOnRandomProblems) {
  for (int i = 0; i < 400; ++i) check(random_problem());
  EXPECT_EQ(times_run("direct"), 400);
  EXPECT_GT(times_run("sliding"), 200);
  EXPECT_GT(times_run("gemm"), 100);
  EXPECT_GT(times_run("unfolded"), 30);
  EXPECT_GT(times_run("depthwise"), 30);
  expect_gpu_runs(400);
}

// Several chunks, strips and blocks, and maps whose last columns become dot products.
TEST_P(ConvTest, UnfoldsDeepSumsOnSmallMaps) {
  for (const int64_t side : {7, 13, 14, 37}) {
    for (const int64_t taps : {1, 3}) {
      const int64_t channels = taps == 1 ? 420 : 50;
      ConvProblem p = problem({side < 10 ? 2 : 1, channels, side, side},
                              {side < 10 ? 110 : 14, channels, taps, taps}, any_dtype());
      if (coin()) p.weight = random(sizes_of(p.weight), p.input.dtype);
      p.padding = {taps / 2, taps / 2};
      if (side == 13) p.stride = {2, 2};
      p.output = p.input;
      check(p);
    }
  }
  ConvProblem too_deep_for_l2 = problem({1, 600, 7, 7}, {60, 600, 3, 3}, DType::kFloat32);
  too_deep_for_l2.padding = {1, 1};
  too_deep_for_l2.output = too_deep_for_l2.input;
  check(too_deep_for_l2);
  EXPECT_EQ(times_run("unfolded"), 9);
}

TEST_P(ConvTest, GradientsAndTransposesMatchTheReference) {
  for (int i = 0; i < 200; ++i)
    check_with_gradients(coin() ? random_problem() : transposed_problem());
  EXPECT_EQ(times_run("direct"), 600);
  EXPECT_GT(times_run("gemm"), 300);
  EXPECT_GT(times_run("depthwise"), 45);
}

TEST_P(ConvTest, WinogradMatchesTheReferenceForEveryKernelAndTile) {
  for (int i = 0; i < 100; ++i) check_with_gradients(winograd_problem());
  for (const char* name : {"winograd_4x4", "winograd_6x6", "winograd_8x8"})
    EXPECT_GT(times_run(name), 90);
}

TEST_P(ConvTest, OneTapIsAMatrixProduct) {
  for (int i = 0; i < 60; ++i) {
    const int64_t groups = one_of({1, 1, 3});
    const int64_t channels = near_edge(40);
    const DType dtype = any_float();
    ConvProblem p =
        problem({groups > 1 ? 1 : between(1, 3), groups * channels, between(1, 9), between(1, 9)},
                {groups * near_edge(40), channels, 1, 1}, dtype);
    p.input =
        random(sizes_of(p.input), dtype, coin() ? Layout::kContiguous : Layout::kChannelsLast);
    p.stride[0] = one_of({1, 1, 2});
    check_with_gradients(p);
  }
  EXPECT_GT(times_run("pointwise"), 30);
}

TEST_P(ConvTest, CoversEveryRegisterTile) {
  for (int64_t outs = 1; outs <= 13; ++outs) {
    for (int64_t vectors = 1; vectors <= 9; ++vectors) {
      const DType dtype = any_dtype();
      check(problem({1, 2, vectors * machine().lanes(dtype) + between(1, 3)}, {outs, 2, 3}, dtype));
    }
  }
}

TEST_P(ConvTest, CrossesEveryKindOfBlock) {
  const std::vector<std::pair<Sizes, Sizes>> shapes = {
      {{70, 3, 30}, {4, 3, 5}},               // images
      {{1, 1, 11000}, {1, 1, 7}},             // columns
      {{2, 2, 90, 120}, {3, 2, 3, 3}},        // rows
      {{1, 2, 20, 19, 18}, {2, 2, 3, 1, 3}},  // depths
      {{1, 150, 6, 7}, {200, 150, 3, 3}},     // input and output channels
      {{1, 9, 50, 61}, {10, 9, 3, 3}},        // tiles
      {{40, 8, 7, 7}, {70, 8, 3, 3}},         // tiles of many images
      {{2, 70, 9, 9}, {70, 1, 3, 3}},         // groups
      {{1, 1, 40, 45}, {1, 1, 35, 33}},       // a sum of more than 1024 terms
  };
  for (const auto& [input, weight] : shapes) {
    for (const int64_t stride : {1, 2}) {
      ConvProblem p = problem(input, weight, any_dtype());
      p.padding = {1, 1, 1};
      p.stride = {stride, stride, stride};
      check_with_gradients(p);
    }
  }
}

TEST_P(ConvTest, DepthwiseReadsTheInteriorOfALargeChannelsLastInputInPlace) {
  for (const Sizes& input : {Sizes{2, 37, 45, 50}, Sizes{1, 19, 15, 20, 31}, Sizes{3, 21, 2500}}) {
    Sizes weight(input.size(), 3);
    weight[0] = input[1];
    weight[1] = 1;
    ConvProblem p = problem(input, weight, any_dtype());
    p.input = random(input, p.input.dtype, Layout::kChannelsLast);
    p.padding = {1, between(0, 1), 1};
    check(p);
  }
  EXPECT_EQ(times_run("depthwise"), 3);
  expect_gpu_runs(3);
}

TEST_P(ConvTest, TakesEveryPatchOrder) {
  std::set<convolution::PatchOrder> orders;
  for (int i = 0; i < 40; ++i) {
    const int64_t side = one_of({5, 7, 9, 30});
    ConvProblem p = side == 30 ? problem({between(1, 70), 5, 30}, {20, 5, 5}, any_dtype())
                               : problem({one_of({1, 16, 33}), 3, side, side},
                                         {between(9, 40), 3, 3, 3}, any_dtype());
    p.padding = {between(0, 1), between(0, 1)};
    p.output = blank(output_sizes(p), p.input.dtype);
    orders.insert(convolution::DirectPlan::best(convolution::Correlation(p)).layout.order);
    check(p);
  }
  EXPECT_EQ(orders.size(), 3);
}

TEST_P(ConvTest, PutsNonFiniteValuesWhereTheDefinitionDoes) {
  for (int i = 0; i < 100; ++i) {
    ConvProblem p = coin() ? winograd_problem() : coin() ? random_problem() : transposed_problem();
    p.output = random(output_sizes(p), p.input.dtype, any_layout());
    const View& spoilt = coin() ? p.input : p.output;
    set_element(spoilt, between(0, spoilt.elements() - 1), one_of<double>({kNaN, kInf, -kInf}));
    check_with_gradients(p);
  }
  EXPECT_GT(times_run("winograd_6x6"), 50);
}

TEST_P(ConvTest, WinogradSurvivesValuesThatOverflowItsTransforms) {
  ConvProblem p{random({1, 8, 9, 9}, DType::kFloat32, Layout::kContiguous, 0, 1e38),
                random({8, 8, 3, 3}, DType::kFloat32, Layout::kContiguous, 0, 1e-3)};
  check(p);
  EXPECT_EQ(times_run("winograd_6x6"), 1);
}

TEST(Conv, ComputesAKnownResult) {
  float x[] = {1, 2, 3, 4};
  float w[] = {10, 1};
  float y[3] = {};
  ConvProblem p{View::contiguous(x, DType::kFloat32, {1, 1, 4}),
                View::contiguous(w, DType::kFloat32, {1, 1, 2}),
                {},
                View::contiguous(y, DType::kFloat32, {1, 1, 3})};
  p.stride = {2};
  p.padding = {1};
  conv(p);
  EXPECT_EQ(std::vector(y, y + 3), (std::vector<float>{1, 23, 40}));

  p.stride = {1};
  try {
    conv(p);
    FAIL() << "the output is too short";
  } catch (const Error& error) {
    EXPECT_STREQ(
        error.what(),
        "conv f32 x=1x1x4 w=1x1x2 stride=1 padding=1 dilation=1 groups=1 layout=contiguous: "
        "the output has the wrong shape or dtype");
  }
}

}  // namespace cliffless::test
