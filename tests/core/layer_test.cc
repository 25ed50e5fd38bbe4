#include "graph/graph.h"
#include "ops/conv/problem.h"
#include "ops/layer/problem.h"
#include "ops/ops.h"
#include "support.h"

namespace cliffless::test {

class LayerTest : public KernelTest {
 protected:
  static constexpr DType kFloat = DType::kFloat32;

  // Channels last, and sometimes a part of wider pixels.
  View pixels(Sizes sizes, bool is_blank) {
    const int64_t channels = sizes[1];
    sizes[1] += one_of({0, 0, 5});
    const View all = is_blank ? blank(sizes, kFloat, Layout::kChannelsLast)
                              : random(sizes, kFloat, Layout::kChannelsLast);
    return all.sliced(1, sizes[1] - channels, channels);
  }

  Epilogue random_epilogue(const Sizes& sizes) {
    static const std::array kFunctions{
        Epilogue::Function{graph::function_named("silu")->kernels[static_cast<int>(kFloat)], {}}};
    Epilogue e;
    if (coin()) e.scale.data = random({sizes[1]}, kFloat).as<float>();
    if (coin()) e.shift.data = random({sizes[1]}, kFloat).as<float>();
    if (coin()) e.residual = layers::rows_of(pixels(sizes, false));
    if (coin()) e.low = 0;
    if (between(0, 3) == 0) e.high = 6;
    if (between(0, 3) == 0) e.functions = kFunctions;
    if (between(0, 3) == 0) e.addend = layers::rows_of(pixels(sizes, false));
    return e;
  }

  // `p` has its input and its parameters. Each of `outputs` is the channels of one weight.
  void check(LayerProblem p, const Sizes& outputs, int64_t taps_down, int64_t taps_across) {
    std::vector<View> weights;
    Sizes sizes{p.input.size[0], 0};
    const double deviation = 1 / std::sqrt(real(p.group_inputs() * taps_down * taps_across));
    for (const int64_t count : outputs) {
      weights.push_back(random({count, p.group_inputs(), taps_down, taps_across}, kFloat,
                               any_layout(), 0, deviation));
      sizes[1] += count;
    }
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t reach = p.dilation[axis] * (weights[0].size[2 + axis] - 1) + 1;
      sizes.push_back((p.input.size[2 + axis] + 2 * p.padding[axis] - reach) / p.stride[axis] + 1);
    }
    Prepared prepared;
    p.weights = weights;
    p.prepared = coin() ? &prepared : nullptr;
    p.output = pixels(sizes, true);
    p.epilogue = random_epilogue(sizes);
    check_against_reference(layer_op(), p, &LayerProblem::output, 1);
    release();
  }
};

TEST_P(LayerTest, LinearLayersMatchTheReference) {
  for (int i = 0; i < 60; ++i) {
    const int64_t depth = i % 10 == 0 ? between(513, 1200) : near_edge(70);
    const View input = pixels({near_edge(i % 10 == 0 ? 14 : 70), depth, 1, 1}, false);
    check({input}, coin() ? Sizes{near_edge(150)} : Sizes{near_edge(40), near_edge(40)}, 1, 1);
  }
  EXPECT_EQ(times_run("prepacked"), 60);
  EXPECT_EQ(times_run("unpacked"), 60);
}

TEST_P(LayerTest, ConvolutionsMatchTheReference) {
  for (int i = 0; i < 60; ++i) {
    LayerProblem p{.groups = one_of({1, 1, 2, 3})};
    Sizes input{between(1, 2), p.groups * near_edge(i % 10 == 0 ? 70 : 12)}, taps;
    for (int axis = 0; axis < 2; ++axis) {
      taps.push_back(one_of({1, 2, 3, 3, 5}));
      p.stride[axis] = one_of({1, 1, 2, 3});
      p.dilation[axis] = one_of({1, 1, 2});
      p.padding[axis] = one_of({0, 1, 2});
      input.push_back(p.dilation[axis] * (taps.back() - 1) + between(1, 9));
    }
    p.input = coin() ? pixels(input, false) : random(input, kFloat, any_layout());
    check(p, {p.groups * std::max<int64_t>(near_edge(70 / p.groups), 2)}, taps[0], taps[1]);
  }
  EXPECT_EQ(times_run("prepacked"), 60);
}

TEST_P(LayerTest, DepthwiseLayersMatchTheReference) {
  for (int i = 0; i < 80; ++i) {
    const int64_t taps = one_of({3, 3, 5, 7, 4}), stride = one_of({1, 1, 2, 2, 3});
    const int64_t dilation = one_of({1, 1, 1, 2}), padding = one_of<int64_t>({taps / 2, 0, taps});
    const int64_t least = std::max<int64_t>(dilation * (taps - 1) + 1 - 2 * padding, 1);
    LayerProblem p{.stride = {stride, stride},
                   .padding = {padding, padding},
                   .dilation = {dilation, dilation},
                   .groups = near_edge(50)};
    p.input =
        pixels({between(1, 2), p.groups, least + between(0, 6), least + between(0, 17)}, false);
    if (i % 8 == 0) set_element(p.input, between(0, p.input.elements() - 1), kNaN);
    check(p, {p.groups}, taps, taps);
  }
  EXPECT_EQ(times_run("depthwise"), 80);
}

TEST_P(LayerTest, WinogradRepairsWhatIsNotFiniteBeforeTheActivation) {
  for (int i = 0; i < 30; ++i) {
    LayerProblem p{.padding = {between(0, 2), between(0, 1)}};
    p.input = pixels({between(1, 2), near_edge(34) + 1, between(3, 14), between(3, 14)}, false);
    if (coin())
      set_element(p.input, between(0, p.input.elements() - 1), one_of({kNaN, kInf, 1e20}));
    check(p, {near_edge(80)}, 3, 3);
  }
  EXPECT_EQ(times_run("winograd_4x4"), 30);
  EXPECT_EQ(times_run("winograd_6x6"), 30);
}

ON_EVERY_TARGET(LayerTest);

TEST(Prepared, KeepsAFormUntilOthersHaveLongBeenUsedInItsPlace) {
  static constexpr const char *kFirst = "first", *kSecond = "second";
  Prepared prepared;
  int made = 0;
  const auto make = [&] { return Packed(++made); };
  prepared.get(kFirst, make);
  prepared.get(kSecond, make);
  prepared.get(kFirst, make);
  EXPECT_EQ(made, 2);
  for (int i = 0; i < 100; ++i) prepared.get(kSecond, make);
  prepared.get(kFirst, make);
  EXPECT_EQ(made, 3);
}

}  // namespace cliffless::test
