#include <cmath>

#include "ops/grid_sample/problem.h"
#include "ops/ops.h"
#include "support.h"

namespace cliffless::test {

class SamplingTest : public KernelTest {
 protected:
  GridSampleProblem random_problem(int64_t height, int64_t width, bool volume = false) {
    const DType dtype = any_float();
    const int64_t batch = between(1, 3);
    Sizes input{batch, one_of<int64_t>({1, 2, 3, 3, 4, 16, near_edge(35)}), near_edge(20),
                near_edge(20)};
    Sizes grid{batch, height, width, volume ? 3 : 2};
    Sizes output{batch, input[1], height, width};
    if (volume) {
      input.insert(input.begin() + 2, between(1, 4));
      grid.insert(grid.begin() + 1, 2);
      output.insert(output.begin() + 2, 2);
    }
    GridSampleProblem p;
    p.input = random(input, dtype, any_layout());
    p.grid = random(grid, dtype, any_layout(), 0, one_of({0.4, 0.7, 3.0}));
    p.output = blank(output, dtype);
    p.interpolation = static_cast<Interpolation>(between(0, volume ? 1 : 2));
    p.padding = static_cast<Padding>(between(0, 2));
    p.align_corners = coin();
    // Coordinates on a coarse lattice are exact in float32, so ties fall the same way in float64.
    for (int64_t i = 0; i < p.grid.elements(); ++i)
      set_element(p.grid, i, std::round(element(p.grid, i) * 512) / 512);
    return p;
  }

  void check(const GridSampleProblem& p) {
    check_against_reference(p.theta.present() ? warp_affine_op() : grid_sample_op(), p,
                            &GridSampleProblem::output, 1);
    release();
  }

  void check_backward(GridSampleProblem forward) {
    const DType dtype = forward.input.dtype;
    forward.output = random(sizes_of(forward.output), dtype, any_layout());
    using Problem = GridSampleBackwardProblem;
    check_against_reference(grid_sample_backward_op(),
                            Problem{forward, blank(sizes_of(forward.input), dtype), {}},
                            &Problem::grad_input);
    check_against_reference(grid_sample_backward_op(),
                            Problem{forward, {}, blank(sizes_of(forward.grid), dtype)},
                            &Problem::grad_grid, 1);
    release();
  }
};
ON_EVERY_TARGET(SamplingTest);

TEST_P(SamplingTest, MatchesTheReferenceOnRandomProblems) {
  for (int i = 0; i < 600; ++i) check(random_problem(between(1, 5), near_edge(40), i % 4 == 0));
  for (int i = 0; i < 12; ++i) check(random_problem(37, 61));  // several blocks of points
  EXPECT_EQ(times_run("gather"), 612);
  EXPECT_GT(times_run("runs"), 150);
  EXPECT_GT(times_run("channels"), 400);
  expect_gpu_runs(612);
}

TEST_P(SamplingTest, GradientsMatchTheReference) {
  for (int i = 0; i < 200; ++i)
    check_backward(random_problem(between(1, 5), near_edge(40), i % 4 == 0));
  for (int i = 0; i < 12; ++i) check_backward(random_problem(29, 41));  // workers share the points
  EXPECT_EQ(times_run("channels"), 2 * 212);
  EXPECT_EQ(times_run("points"), 212);
}

TEST_P(SamplingTest, WildCoordinatesAddNothingOutsideTheGradient) {
  for (int i = 0; i < 100; ++i) {
    GridSampleProblem p = random_problem(2, near_edge(40), coin());
    for (int k = 0; k < 4; ++k)
      set_element(p.grid, between(0, p.grid.elements() - 1), one_of({kNaN, kInf, -kInf}));
    p.output = random(sizes_of(p.output), p.output.dtype);
    const GridSampleBackwardProblem backward{p, blank(sizes_of(p.input), p.input.dtype),
                                             blank(sizes_of(p.grid), p.input.dtype)};
    check_against_reference(grid_sample_backward_op(), backward,
                            &GridSampleBackwardProblem::grad_input);
    release();
  }
}

TEST_P(SamplingTest, SurvivesWildCoordinatesAndPixels) {
  for (int i = 0; i < 300; ++i) {
    const GridSampleProblem p = random_problem(3, near_edge(40), i % 4 == 0);
    // Where a huge coordinate is reflected to is a matter of rounding.
    const double huge = p.padding == Padding::kReflection ? INFINITY : 0x1p100;
    for (int k = 0; k < 4; ++k) {
      set_element(p.grid, between(0, p.grid.elements() - 1),
                  one_of<double>({kNaN, kInf, -kInf, huge, -huge}));
    }
    set_element(p.input, between(0, p.input.elements() - 1), NAN);
    check(p);
  }
}

TEST_P(SamplingTest, ReflectsHugeCoordinatesToSomewhereInside) {
  for (int i = 0; i < 50; ++i) {
    GridSampleProblem p = random_problem(2, 40);
    p.padding = Padding::kReflection;
    p.interpolation = Interpolation::kBilinear;
    p.input = random(sizes_of(p.input), p.input.dtype, any_layout(), 5, 0);
    p.grid =
        random(sizes_of(p.grid), p.grid.dtype, Layout::kContiguous, 0, one_of({1e9, 1e20, 1e38}));
    check(p);
  }
}

TEST_P(SamplingTest, FusedWarpMatchesTheReference) {
  for (int i = 0; i < 150; ++i) {
    GridSampleProblem p = random_problem(near_edge(40), near_edge(40));
    p.grid = {};
    p.theta = random({p.input.size[0], 2, 3}, p.input.dtype, any_layout(), 0, 0.6);
    // In float32 some coordinate would round to the other neighbour.
    if (p.interpolation == Interpolation::kNearest) p.interpolation = Interpolation::kBilinear;
    check(p);
  }
  EXPECT_GT(times_run("runs"), 40);
  expect_gpu_runs(150);
}

TEST_P(SamplingTest, AffineGridMatchesTheReference) {
  for (int i = 0; i < 200; ++i) {
    const int64_t axes = between(2, 3);
    Sizes sizes{between(1, 3), i < 5 ? 150 : near_edge(9), i < 5 ? 131 : near_edge(70), axes};
    if (axes == 3) sizes.insert(sizes.begin() + 1, between(1, 3));
    const DType dtype = any_float();
    AffineGridProblem p{random({sizes[0], axes, axes + 1}, dtype, any_layout()),
                        blank(sizes, dtype), coin()};
    check_against_reference(affine_grid_op(), p, &AffineGridProblem::grid, 0);
    release();
  }
  EXPECT_EQ(times_run("rows"), 200);
  expect_gpu_runs(200);
}

}  // namespace cliffless::test
