// Sums, products and counts: functions of the op `reduce`.
#include "engines/reduce/kernels-inl.h"
#include "ops/reduce/problem.h"

CLIFFLESS_BEGIN_TARGET
namespace {

template <class T>
struct Sum : Reducer<T, 1> {
  using S = State<T, 1>;
  static HWY_INLINE S of(Vec<T> x, const Context<T>& /*context*/) { return {x}; }
  static HWY_INLINE S merge(S a, S b) { return {a[0] + b[0]}; }
};

template <class T>
struct Average {
  static HWY_INLINE State<T, 2> finish(State<T, 1> sum, const Context<T>& /*context*/,
                                       Vec<T> count) {
    return {sum[0] / count, sum[0]};
  }
};

template <class T>
struct SumOfNumbers : Sum<T> {
  static HWY_INLINE State<T, 1> of(Vec<T> x, const Context<T>& /*context*/) {
    return {hn::IfThenElseZero(hn::Eq(x, x), x)};
  }
};

template <class T>
struct Product : Sum<T> {
  using S = State<T, 1>;
  static HWY_INLINE S merge(S a, S b) { return {times<T>(a[0], b[0])}; }
};

// Of the values that are not zero.
template <class T>
struct Count : Reducer<T, 1> {
  using S = State<T, 1>;
  using Integers = Tag<hwy::MakeSigned<T>>;
  static constexpr bool kCounts = true;

  static HWY_INLINE S of(Vec<T> x, const Context<T>& /*context*/) {
    return {hn::IfThenZeroElse(x == zeros<T>(), hn::BitCast(Tag<T>(), hn::Set(Integers(), 1)))};
  }
  static HWY_INLINE S merge(S a, S b) {
    return {hn::BitCast(Tag<T>(), hn::BitCast(Integers(), a[0]) + hn::BitCast(Integers(), b[0]))};
  }
};

// Whether any value is not zero; with kAll, whether none is.
template <bool kAll>
struct Truth {
  template <class T>
  struct Of : Count<T> {
    using S = State<T, 1>;
    static HWY_INLINE S merge(S a, S b) {
      return {kAll ? hn::And(a[0], b[0]) : hn::Or(a[0], b[0])};
    }
  };
};

void prepare_sum(reduce::Job& job) {
  const DType input = job.input.dtype, result = job.results[0].dtype;
  const int64_t count = reduce::first_of(job.input, ~job.dims).elements();
  const bool fits =
      size_of(input) < 4 && count <= INT32_MAX >> (input == DType::kBool ? 0 : 8 * size_of(input));
  job.kernels = any_kernels<Sum>(result == DType::kInt64 && fits ? DType::kInt32 : result);
  if (job.kernels.dtype != DType::kInt32) return;
  if (input == DType::kBool) job.kernels = kernels_of<Sum, int32_t, Sum, Flag>();
  if (input == DType::kUInt8) job.kernels = kernels_of<Sum, int32_t, Sum, uint8_t>();
}

template <template <class> class R>
void prepare_count(reduce::Job& job) {
  job.kernels = any_kernels<R>(job.input.dtype);
}

template <class Step>
Precise folded(Reduction::Values values, int64_t count, Precise start, const Step& step) {
  for (int64_t i = 0; i < count; ++i) start = step(start, values(i));
  return start;
}

// As an int64 wraps around.
template <class Step>
Exact wrapped(Reduction::Values values, int64_t count, uint64_t start, const Step& step) {
  for (int64_t i = 0; i < count; ++i) start = step(start, values.exact(i).bits());
  return static_cast<int64_t>(start);
}

Precise count_of(Reduction::Values values, int64_t count) {
  return folded(values, count, 0, [](Precise sum, Precise x) { return x != 0 ? sum + 1 : sum; });
}

using enum Reduction::Gives;
using Values = Reduction::Values;
using Both = std::array<Exact, 2>;

constexpr Reduction kRows[] = {
    {.name = "sum",
     .returns = Reduction::kOne,
     .cycles = 0.1,
     .prepare = &prepare_sum,
     .definition = [](Values values, int64_t count,
                      double) { return Both{folded(values, count, 0, std::plus())}; },
     .gives = kTotal,
     .cancels = true,
     .of_integers = [](Values values,
                       int64_t count) { return wrapped(values, count, 0, std::plus()); }},
    {.name = "mean",
     .returns = Reduction::kOne,
     .cycles = 0.1,
     .prepare =
         [](reduce::Job& job) { job.kernels = float_kernels<Sum, Average>(job.results[0].dtype); },
     .definition = [](Values values, int64_t count,
                      double) { return Both{folded(values, count, 0, std::plus()) / count}; },
     .cancels = true},
    {.name = "nansum",
     .returns = Reduction::kOne,
     .cycles = 0.15,
     .prepare =
         [](reduce::Job& job) { job.kernels = float_kernels<SumOfNumbers>(job.results[0].dtype); },
     .definition =
         [](Values values, int64_t count, double) {
           return Both{folded(values, count, 0, [](Precise sum, Precise x) {
             return std::isnan(x) ? sum : sum + x;
           })};
         },
     .cancels = true},
    {.name = "prod",
     .returns = Reduction::kOne,
     .cycles = 0.15,
     .prepare = [](reduce::Job& job) { job.kernels = any_kernels<Product>(job.results[0].dtype); },
     .definition = [](Values values, int64_t count,
                      double) { return Both{folded(values, count, 1, std::multiplies())}; },
     .gives = kTotal,
     .of_integers = [](Values values,
                       int64_t count) { return wrapped(values, count, 1, std::multiplies()); }},
    {"count_nonzero", Reduction::kOne, 0.15, &prepare_count<Count>,
     [](Values values, int64_t count, double) { return Both{count_of(values, count)}; }, kCount},
    {"any", Reduction::kOne, 0.15, &prepare_count<Truth<false>::Of>,
     [](Values values, int64_t count, double) { return Both{count_of(values, count) > 0}; },
     kTruth},
    {"all", Reduction::kOne, 0.15, &prepare_count<Truth<true>::Of>,
     [](Values values, int64_t count, double) { return Both{count_of(values, count) == count}; },
     kTruth},
};

}  // namespace

std::span<const Reduction> totals_rows() { return kRows; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Reduction> cliffless::reduction::totals() {
  return CLIFFLESS_DISPATCH(totals_rows);
}
#endif
