// Scatters, rearrangements, pairs of rows and random numbers.
#include <random>
#include <sstream>

#include "core/element.h"
#include "core/layout.h"
#include "ops/distance/problem.h"
#include "ops/gather/problem.h"
#include "ops/ops.h"
#include "ops/random/problem.h"
#include "ops/rearrange/problem.h"
#include "ops/scatter/problem.h"
#include "values.h"

namespace cliffless::test {

class MovingTest : public ValuesTest {
 protected:
  View indices_below(int64_t size, const Sizes& sizes, int dim, bool of_slices) {
    Sizes distinct = of_slices ? Sizes(sizes.size(), 1) : sizes;
    distinct[dim] = sizes[dim];
    View indices = blank(distinct, coin() ? DType::kInt32 : DType::kInt64, any_writable_layout());
    for (int64_t k = 0; k < indices.elements(); ++k)
      set_element(indices, k, real(between(0, size - 1)));
    View shape{nullptr, indices.dtype, indices.rank};
    std::ranges::copy(sizes, shape.size.begin());
    broadcast_to(indices, shape);
    return indices;
  }
};
ON_EVERY_TARGET(MovingTest);

TEST_P(MovingTest, SlicesAreGatheredAndScatteredAsInTheReference) {
  for (int i = 0; i < 300; ++i) {
    const Sizes sizes = any_sizes();
    ScatterProblem p{static_cast<ScatterProblem::Function>(between(0, 5)), any_dim(sizes)};
    const DType dtype = p.function == ScatterProblem::kMean ? any_float() : any_real();
    Sizes table = sizes;
    table[p.dim] = between(1, 40);
    p.indices = indices_below(table[p.dim], sizes, p.dim, between(0, 3) > 0);
    p.source = random(sizes, dtype, any_layout(), 1, is_float(dtype) ? 1e-2 : 50);
    if (coin()) p.initial = random(table, dtype, any_layout());
    p.output = blank(table, dtype, any_writable_layout());
    p.includes_initial = coin();
    check_against_reference(scatter_op(), p, &ScatterProblem::output);
    const GatherProblem back{random(table, dtype, any_layout()), p.indices,
                             blank(sizes, dtype, any_writable_layout()), p.dim};
    check_against_reference(gather_op(), back, &GatherProblem::output);
    set_element(p.indices, 0, real(table[p.dim]));
    EXPECT_THROW(scatter_op().run(p), Unavailable);
    release();
  }
  for (const char* name : {"grouped", "elements", "slices"}) EXPECT_GT(times_run(name), 60) << name;
}

TEST_P(MovingTest, PadsAndTrianglesMatchTheReference) {
  using enum RearrangeProblem::Function;
  for (int i = 0; i < 200; ++i) {
    Sizes sizes = any_sizes();
    sizes.push_back(near_edge(20));
    RearrangeProblem p{one_of({kReflect, kReplicate, kLower, kUpper}), values(sizes, any_real())};
    Extents before{};
    for (size_t dim = sizes.size() - 2; dim < sizes.size() && !p.is_triangle(); ++dim)
      before[dim] = between(0, sizes[dim] - 1),
      sizes[dim] += before[dim] + between(0, sizes[dim] - 1);
    p.output =
        blank(sizes, p.input.dtype, p.is_triangle() ? Layout::kContiguous : any_writable_layout());
    p.diagonal = between(-3, 3);
    rearranging::take_padded(p, before);
    check_against_reference(rearrange_op(), p, &RearrangeProblem::output);
    release();
  }
  EXPECT_EQ(times_run("tiled"), 200);
}

TEST_P(MovingTest, AdaptiveMaximaMatchTheReference) {
  for (int i = 0; i < 100; ++i) {
    const int64_t images = between(1, 2), channels = one_of({1, 3, 70});
    const Sizes sizes{images, channels, between(1, 7), between(1, 7)};
    MaxPoolProblem p{values({images, channels, near_edge(20), near_edge(40)}, any_float())};
    p.output = blank(sizes, p.input.dtype, any_writable_layout());
    p.indices = blank(sizes, DType::kInt64);
    p.adaptive = true;
    check_against_reference(max_pool_op(), p,
                            coin() ? &MaxPoolProblem::output : &MaxPoolProblem::indices);
    release();
  }
  EXPECT_EQ(times_run("bands"), 100);
}

TEST_P(MovingTest, DistancesAndProductsOfIntegersMatchTheReference) {
  for (int i = 0; i < 60; ++i) {
    const int64_t batch = one_of({1, 2, 19}), most = batch > 2 ? 6 : 140;
    const int64_t m = near_edge(most), n = near_edge(most), k = near_edge(most / 2);
    const DistanceProblem p{random({batch, m, k}, DType::kFloat32, any_layout()),
                            random({batch, n, k}, DType::kFloat32, any_layout()),
                            blank({batch, m, n}, DType::kFloat32),
                            one_of({0.0, 1.0, 2.0, 2.5, kInf})};
    check_against_reference(distance_op(), p, &DistanceProblem::output);
    const DType dtype = one_of({DType::kUInt8, DType::kInt32, DType::kInt64});
    const double size = one_of({10.0, 1e8});
    const MatmulProblem product{random({batch, m, k}, dtype, any_layout(), 0, size),
                                random({batch, k, n}, dtype, any_layout(), 0, size),
                                {},
                                blank({batch, m, n}, dtype, any_writable_layout())};
    check_against_reference(matmul_op(), product, &MatmulProblem::output);
    release();
  }
  EXPECT_EQ(times_run("tiled"), 60);
  EXPECT_EQ(times_run("integers"), 60);
  EXPECT_GT(times_run("lanes"), 5);
}

TEST_P(MovingTest, TheTwisterIsTheStandardOne) {
  std::mt19937 standard(between(1, 1000));
  Twister ours;
  std::stringstream text;
  text << standard;
  for (int i = 0; i < Twister::kWords; ++i) text >> ours.words[i];
  for (const int64_t count : {1, 15, 608, 624, 625, 3000}) {
    std::vector<uint32_t> drawn(count), expected(count);
    ours.draw(drawn.data(), count);
    std::ranges::generate(expected, std::ref(standard));
    EXPECT_EQ(drawn, expected);
    ours.skip(count), standard.discard(count);
    EXPECT_EQ(ours.next(), standard());
  }
}

TEST_P(MovingTest, RandomNumbersMatchTheReference) {
  // Each draw starts from one state, and must end in one too.
  struct Repeating final : RandomSource {
    RandomState start;
    std::optional<uint32_t> next;

    void advance(FunctionRef<void(RandomState&)> draw) override {
      RandomState state = start;
      draw(state);
      const uint32_t word = state.twister.next();
      EXPECT_EQ(word, next.value_or(word));
      next = word;
    }
  };
  for (int i = 0; i < 150; ++i) {
    Repeating source;
    for (uint32_t& word : source.start.twister.words)
      word = static_cast<uint32_t>(between(0, UINT32_MAX));
    source.start.twister.used = static_cast<int>(between(1, Twister::kWords));
    if (coin()) source.start.spare = 0.5;
    RandomProblem p{static_cast<RandomProblem::Function>(between(0, 4)), 0.25, 1.25, -3,
                    one_of<uint64_t>({7, 1ULL << 30})};
    const int64_t count = i < 10 ? between(100000, 200000) : between(16, 2100);
    p.output = blank({count}, p.function == RandomProblem::kInteger ? DType::kInt64 : any_float());
    p.normals =
        static_cast<RandomProblem::Normals>(between(p.output.dtype == DType::kFloat64 ? 1 : 0, 2));
    if (p.function == RandomProblem::kBernoulli && coin())
      p.chances = random({count}, any_float(), any_layout(), 0.5, 0.05);
    if (p.function == RandomProblem::kUniform && is_half(p.output.dtype)) p.first = 0, p.second = 1;
    p.source = &source;
    RandomProblem expected = p;
    expected.output = blank({count}, p.output.dtype);
    drawing::reference(expected);
    for (const auto& algorithm : accepting(random_op(), p)) algorithm.run(p);
    EXPECT_TRUE(close(p.output, expected.output)) << random_op().key(p).text();
    release();
  }
  EXPECT_EQ(times_run("stream"), 150);
}

}  // namespace cliffless::test
