// The ops on the map, move and reduce engines.
#include <cmath>

#include "core/element.h"
#include "core/layout.h"
#include "ops/cat/problem.h"
#include "ops/elementwise/problem.h"
#include "ops/gather/problem.h"
#include "ops/ops.h"
#include "ops/reduce/problem.h"
#include "values.h"

namespace cliffless::test {

class ElementwiseTest : public ValuesTest {
 protected:
  void check(const Op<ElementwiseProblem>& op, ElementwiseProblem& p) {
    p.output = blank(sizes_of(p.operands[0]), p.dtype_of_output(), any_writable_layout());
    check_against_reference(op, p, &ElementwiseProblem::output);
    release();
  }

  // Over any set of dimensions. Each output is checked in turn.
  void check(const Op<ReduceProblem>& op, const Reduction* function, const View& input,
             std::optional<double> parameter = {}) {
    ReduceProblem p{function, input, static_cast<uint32_t>(between(1, (1 << input.rank) - 1))};
    const View kept = reduce::first_of(input, p.dims);
    p.parameter = parameter.value_or(kept.elements() < input.elements() && coin() ? 1 : 0);
    ReduceProblem expected = p;
    for (int i = 0; i < 2 && function->returns[i] != Reduction::kNone; ++i) {
      const DType dtype = reduction::dtype_of_output(p, i);
      p.outputs[i] = blank(sizes_of(kept), dtype, any_writable_layout());
      expected.outputs[i] = blank(sizes_of(kept), dtype);
    }
    op.algorithms.back().run(expected);
    for (const auto& algorithm : accepting(op, p)) {
      algorithm.run(p);
      for (int i = 0; i < 2 && p.outputs[i].present(); ++i)
        EXPECT_TRUE(close(p.outputs[i], expected.outputs[i])) << op.key(p).text();
    }
    release();
  }
};
ON_EVERY_TARGET(ElementwiseTest);

TEST_P(ElementwiseTest, FunctionsMatchTheReference) {
  for (int i = 0; i < 700; ++i) {
    const Sizes sizes = any_sizes();
    ElementwiseProblem p{any_of(elementwise::arithmetic()), any_computable()};
    if (p.function->kernels[static_cast<int>(p.common)] == nullptr) p.common = any_dtype();
    for (int k = 0; k < p.function->operands; ++k) {
      const DType own = p.dtype_of_operand(k);
      p.operands[k] =
          values(sizes, k == 2 ? own : one_of({own, own, DType::kBool, any_computable()}));
    }
    if (p.function->refuse != nullptr && !is_float(p.common)) {
      p.operands[1] = random({1}, p.common, Layout::kContiguous, 20, 10);
      broadcast_to(p.operands[1], p.operands[0]);
    }
    p.parameters = {one_of({1.0, -1.0, 2.0}), 3};
    check(elementwise_op(), p);
  }
  EXPECT_EQ(times_run("tiled"), 700);
}

TEST_P(ElementwiseTest, ActivationsMatchTheReference) {
  for (int i = 0; i < 300; ++i) {
    const Sizes sizes = any_sizes();
    ElementwiseProblem p{any_of(elementwise::activations()), any_float()};
    if (p.function->kernels[static_cast<int>(compute_dtype(p.common))] == nullptr)
      p.common = DType::kFloat32;
    // An infinite gradient times a slope that underflows is NaN, as in PyTorch, and not inf.
    const int x = p.function->operands - 1;
    for (int k = 0; k <= x; ++k)
      p.operands[k] = k == x ? values(sizes, p.common) : random(sizes, p.common, any_layout());
    p.parameters = {one_of({1.0, 0.5, -2.0}), one_of({20.0, 2.0}), 1};
    check(activation_op(), p);
  }
  EXPECT_EQ(times_run("tiled"), 300);
}

TEST_P(ElementwiseTest, MathsMatchesTheReference) {
  int64_t count = 0;
  for (const auto table : {elementwise::elementary(), elementwise::special()}) {
    for (const Function& function : table) {
      for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kBFloat16}) {
        if (function.kernels[static_cast<int>(compute_dtype(dtype))] == nullptr) continue;
        const Sizes sizes = any_sizes();
        ElementwiseProblem p{&function, dtype};
        for (int k = 0; k < function.operands; ++k)
          p.operands[k] = random(sizes, dtype, any_layout(), 0.5, 0.08);
        check(elementwise_op(), p);
        ++count;
      }
    }
  }
  EXPECT_EQ(times_run("tiled"), count);
  EXPECT_GT(times_run("lookup"), 20);
}

TEST_P(ElementwiseTest, CopiesMatchTheReference) {
  for (int i = 0; i < 400; ++i) {
    const Sizes sizes = i < 8 ? Sizes{2, one_of({3, 70}), 33, 41} : any_sizes();
    const auto dtype = static_cast<DType>(between(0, 9));
    const DType other =
        size_of(dtype) == 2 || dtype == DType::kInt8 || coin() ? dtype : any_computable();
    ElementwiseProblem p{elementwise::copies().data(), dtype, {values(sizes, other)}};
    check(copy_op(), p);
  }
  EXPECT_EQ(times_run("tiled"), 400);
}

TEST_P(ElementwiseTest, CatMatchesTheReference) {
  for (int i = 0; i < 200; ++i) {
    Sizes sizes = any_sizes();
    const auto dtype = static_cast<DType>(between(0, 9));
    CatProblem p{.dim = static_cast<int>(between(0, std::ssize(sizes) - 1))};
    int64_t total = 0;
    for (int64_t k = between(2, 4); k > 0; --k) {
      total += sizes[p.dim] = one_of({1, 1, 1, 3, 9});
      p.pieces.push_back(values(sizes, dtype));
    }
    sizes[p.dim] = total;
    p.output = blank(sizes, dtype,
                     one_of({Layout::kContiguous, Layout::kChannelsLast, Layout::kPermuted}));
    check_against_reference(cat_op(), p, &CatProblem::output);
    release();
  }
  EXPECT_EQ(times_run("tiled"), 200);
}

TEST_P(ElementwiseTest, ExtremaMatchTheReference) {
  for (int i = 0; i < 400; ++i) {
    check(extremum_op(), any_of(reduction::extrema()),
          values(any_sizes(), coin() ? any_float() : any_computable()));
  }
  EXPECT_EQ(times_run("rows"), 400);
}

TEST_P(ElementwiseTest, StatisticsMatchTheReference) {
  for (int i = 0; i < 300; ++i) {
    const DType dtype = any_float();
    const Sizes sizes = i < 20 ? Sizes{one_of({1, 2, 5}), between(20000, 90000)} : any_sizes();
    check(reduce_op(), any_of(reduction::moments()),
          coin() ? values(sizes, dtype) : random(sizes, dtype, any_layout(), 1000, 4));
  }
  EXPECT_EQ(times_run("rows"), 300);
}

TEST_P(ElementwiseTest, TotalsAndNormsMatchTheReference) {
  for (int i = 0; i < 400; ++i) {
    const Reduction* const function = any_of(coin() ? reduction::totals() : reduction::norms());
    const bool any = function->gives != Reduction{}.gives;
    const DType dtype =
        any && coin() ? one_of({DType::kBool, DType::kUInt8, DType::kInt32}) : any_dtype();
    check(reduce_op(), function,
          is_float(dtype) ? random(any_sizes(), dtype, any_layout(), 1, 1e-3)
                          : values(any_sizes(), dtype),
          one_of({0.0, 1.0, 2.0, 3.0, 2.5, kInf}));
  }
  EXPECT_EQ(times_run("rows"), 400);
}

TEST_P(ElementwiseTest, GatherMatchesTheReferenceAndChecksItsIndices) {
  for (int i = 0; i < 200; ++i) {
    const Sizes sizes = any_sizes();
    GatherProblem p{.dim = static_cast<int>(between(0, std::ssize(sizes) - 1)), .from_end = coin()};
    Sizes table = sizes;
    const int64_t size = table[p.dim] = between(1, 9);
    p.input = values(table, static_cast<DType>(between(0, 9)));
    p.indices = blank(sizes, coin() ? DType::kInt32 : DType::kInt64, any_layout());
    for (int64_t k = 0; k < p.indices.elements(); ++k)
      set_element(p.indices, k, real(between(p.from_end ? -size : 0, size - 1)));
    p.output = blank(sizes, p.input.dtype, any_writable_layout());
    check_against_reference(gather_op(), p, &GatherProblem::output);
    set_element(p.indices, between(0, p.indices.elements() - 1), real(one_of({size, -size - 1})));
    EXPECT_THROW(gather_op().run(p), Unavailable);
    release();
  }
  EXPECT_EQ(times_run("rows"), 200);
}

}  // namespace cliffless::test
