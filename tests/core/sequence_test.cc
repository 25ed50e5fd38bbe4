// Attention and recurrent layers.
#include "core/element.h"
#include "core/layout.h"
#include "ops/attention/problem.h"
#include "ops/ops.h"
#include "ops/recurrent/problem.h"
#include "support.h"

namespace cliffless::test {

class SequenceTest : public KernelTest {
 protected:
  View flags(const Sizes& sizes, Layout layout) {
    const View view = blank(sizes, DType::kBool, layout);
    const int64_t length = sizes[3], first = between(0, length), end = between(first, length);
    for (int64_t i = 0; i < view.elements(); ++i)
      set_element(view, i, i % length >= first && i % length < end && between(0, 9) > 0 ? 1 : 0);
    return view;
  }

  AttentionProblem any_attention(int64_t queries, int64_t keys, int64_t most_width) {
    const int64_t batch = between(1, 2), key_heads = between(1, 2),
                  heads = key_heads * between(1, 2);
    const int64_t width = near_edge(most_width), value_width = near_edge(most_width);
    const DType dtype = any_float();
    AttentionProblem p{random({batch, heads, queries, width}, dtype, any_layout()),
                       random({batch, key_heads, keys, width}, dtype, any_layout()),
                       random({batch, key_heads, keys, value_width}, dtype, any_layout())};
    const Sizes scores{batch, heads, queries, keys};
    if (coin()) {
      p.mask = coin() ? flags({batch, 1, coin() ? 1 : queries, keys}, any_writable_layout())
                      : random(scores, dtype, any_layout());
      broadcast_to(p.mask, View::contiguous(nullptr, dtype, {batch, heads, queries, keys}));
    }
    if (between(0, 4) == 0) p.kept = flags(scores, Layout::kContiguous), p.kept_scale = 1.25;
    p.causal = between(0, 3) == 0;
    p.scale = 0.25;
    p.output = blank({batch, heads, queries, value_width}, dtype, any_writable_layout());
    p.logsumexp = blank({batch, heads, queries}, compute_dtype(dtype), any_writable_layout());
    return p;
  }
};
ON_EVERY_TARGET(SequenceTest);

TEST_P(SequenceTest, AttentionMatchesTheReference) {
  for (int i = 0; i < 60; ++i) {
    const AttentionProblem p =
        i % 10 == 0   ? any_attention(between(190, 200), between(90, 200), 9)
        : i % 10 == 1 ? any_attention(1, between(1000, 2100), 20)
                      : any_attention(coin() ? between(1, 4) : near_edge(40), near_edge(110), 70);
    check_against_reference(attention_op(), p,
                            i % 3 == 0 ? &AttentionProblem::logsumexp : &AttentionProblem::output);
    release();
  }
  EXPECT_EQ(times_run("tiled"), 60);
  EXPECT_GT(times_run("decoding"), 8);
}

TEST_P(SequenceTest, ItsGradientsMatchTheReference) {
  for (int i = 0; i < 24; ++i) {
    AttentionProblem p = i < 3 ? any_attention(between(129, 135), between(97, 100), 2)
                               : any_attention(near_edge(20), near_edge(20), 18);
    attending::reference(p);
    p.output_gradient = random(sizes_of(p.output), p.query.dtype, any_layout());
    p.query_gradient = blank(sizes_of(p.query), p.query.dtype, any_writable_layout());
    p.key_gradient = blank(sizes_of(p.key), p.query.dtype, any_writable_layout());
    p.value_gradient = blank(sizes_of(p.value), p.query.dtype, any_writable_layout());
    const std::array written{&AttentionProblem::query_gradient, &AttentionProblem::key_gradient,
                             &AttentionProblem::value_gradient};
    check_against_reference(attention_backward_op(), p, written[i % 3]);
    release();
  }
  EXPECT_EQ(times_run("tiled"), 24);
}

TEST_P(SequenceTest, RecurrentStepsMatchTheReference) {
  for (int i = 0; i < 60; ++i) {
    RecurrentProblem p{static_cast<RecurrentProblem::Cell>(i % 3)};
    const int64_t steps = between(1, 5), batch = one_of({1, 2, 19}), width = near_edge(40),
                  all = (i % 3 == 0 ? 3 : 1) * width;
    const DType dtype = any_dtype();
    p.inputs = random({steps, batch, all}, dtype), p.initial = random({batch, width}, dtype);
    p.weight = random({all, width}, dtype, Layout::kContiguous, 0, 0.2);
    if (coin()) p.bias = random({all}, dtype);
    p.states = blank({steps + 1, batch, width}, dtype);
    if (p.cell == RecurrentProblem::kGru) p.gates = blank({steps, batch, 4 * width}, dtype);
    check_against_reference(recurrent_op(), p, &RecurrentProblem::states);
    p.gradient = random({steps, batch, width}, dtype);
    p.weight_gradient = blank({all, width}, dtype), p.bias_gradient = blank({all}, dtype);
    check_against_reference(
        recurrent_op(), p,
        one_of({&RecurrentProblem::inputs, &RecurrentProblem::initial,
                &RecurrentProblem::weight_gradient, &RecurrentProblem::bias_gradient}));
    release();
  }
  EXPECT_EQ(times_run("steps"), 120);
}

}  // namespace cliffless::test
