// The kernels that work through Tiling.
#include <cmath>

#include "core/element.h"
#include "core/layout.h"
#include "ops/ops.h"
#include "support.h"

namespace cliffless::test {

class ElementwiseTest : public KernelTest {
 protected:
  // From a few elements to several tiles.
  Sizes any_sizes() {
    Sizes sizes(between(1, 4));
    for (int64_t& size : sizes) size = between(1, 4);
    sizes[between(0, std::ssize(sizes) - 1)] = near_edge(40);
    sizes[between(0, std::ssize(sizes) - 1)] =
        coin() ? near_edge(70) : between(1, 2400 >> sizes.size());
    return sizes;
  }

  Function any_function(Function first, Function last) {
    return static_cast<Function>(between(static_cast<int>(first), static_cast<int>(last)));
  }

  DType any_computable() { return static_cast<DType>(one_of({0, 0, 0, 1, 5, 8, 9})); }

  View values(const Sizes& sizes, DType dtype) {
    const View view = random(sizes, dtype, any_layout(), 0, one_of({1, 100}));
    for (int64_t k = 0; k < view.elements() && dtype == DType::kBool; ++k)
      set_element(view, k, coin() ? 1 : 0);
    for (int k = 0; k < 3 && is_float(dtype) && coin(); ++k)
      set_element(view, between(0, view.elements() - 1), one_of({kNaN, kInf, -kInf, 0.0, 3e9}));
    return view;
  }
};
ON_EVERY_TARGET(ElementwiseTest);

TEST_P(ElementwiseTest, FunctionsMatchTheReference) {
  for (int i = 0; i < 600; ++i) {
    const Sizes sizes = any_sizes();
    ElementwiseProblem p{coin() ? any_function(Function::kAdd, Function::kWhere)
                                : any_function(Function::kEqual, Function::kLessOrEqual),
                         any_computable()};
    p.a = values(sizes, coin() ? p.common : any_computable());
    p.b = values(sizes, one_of({p.common, p.common, DType::kBool, any_computable()}));
    if (p.function == Function::kWhere) p.condition = values(sizes, DType::kBool);
    if (p.function == Function::kDivide) p.common = any_dtype();
    if ((p.function == Function::kFmod || p.function == Function::kRemainder) &&
        !is_float(p.common)) {
      p.common = coin() ? DType::kInt32 : DType::kUInt8;
      p.b = random({1}, p.common, Layout::kContiguous, 20, 10);
      broadcast_to(p.b, p.a);
    }
    p.alpha = one_of({1, -1, 2});
    p.output = blank(sizes, elementwise::compares(p.function) ? DType::kBool : p.common,
                     any_writable_layout());
    check_against_reference(elementwise_op(), p, &ElementwiseProblem::output);
    release();
  }
  EXPECT_EQ(times_run("tiled"), 600);
}

TEST_P(ElementwiseTest, ActivationsMatchTheReference) {
  for (int i = 0; i < 200; ++i) {
    const Sizes sizes = any_sizes();
    ElementwiseProblem p{any_function(Function::kSigmoid, Function::kGeluTanh)};
    p.a = values(sizes, p.common);
    p.output = blank(sizes, p.common, any_writable_layout());
    check_against_reference(activation_op(), p, &ElementwiseProblem::output);
    release();
  }
  EXPECT_EQ(times_run("tiled"), 200);
}

TEST_P(ElementwiseTest, CopiesMatchTheReference) {
  for (int i = 0; i < 400; ++i) {
    const Sizes sizes = i < 8 ? Sizes{2, one_of({3, 70}), 33, 41} : any_sizes();
    const auto dtype = static_cast<DType>(between(0, 9));
    const DType other =
        size_of(dtype) == 2 || dtype == DType::kInt8 || coin() ? dtype : any_computable();
    ElementwiseProblem p{Function::kCopy, dtype, values(sizes, other)};
    p.output = blank(sizes, dtype, any_writable_layout());
    check_against_reference(copy_op(), p, &ElementwiseProblem::output);
    release();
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
  for (int i = 0; i < 200; ++i) {
    Sizes sizes = any_sizes();
    ExtremumProblem p{values(sizes, coin() ? any_float() : any_computable()),
                      static_cast<int>(between(0, std::ssize(sizes) - 1))};
    sizes[p.dim] = 1;
    p.of_smallest = coin();
    View ExtremumProblem::*own =
        p.of_smallest ? &ExtremumProblem::smallest : &ExtremumProblem::largest;
    const auto result = [&](DType dtype) { return blank(sizes, dtype, any_writable_layout()); };
    if (i % 3 > 0) p.*own = result(p.input.dtype);
    if (i % 3 < 2) {
      p.indices = result(DType::kInt64);
    } else {
      (p.of_smallest ? p.largest : p.smallest) = result(p.input.dtype);
    }
    for (const auto member :
         {&ExtremumProblem::largest, &ExtremumProblem::smallest, &ExtremumProblem::indices}) {
      if ((p.*member).present()) check_against_reference(extremum_op(), p, member);
    }
    release();
  }
  EXPECT_GT(times_run("rows"), 300);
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
