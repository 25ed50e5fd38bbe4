// Norms and logsumexp: functions of the op `reduce`.
#include "engines/reduce/kernels-inl.h"
#include "ops/reduce/problem.h"
#include "simd/float_math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

template <class T>
struct Summed : Reducer<T, 1> {
  static HWY_INLINE State<T, 1> merge(State<T, 1> a, State<T, 1> b) { return {a[0] + b[0]}; }
};

template <class T>
struct Manhattan : Summed<T> {
  static HWY_INLINE State<T, 1> of(Vec<T> x, const Context<T>& /*context*/) { return {hn::Abs(x)}; }
};

template <class T>
struct Euclidean : Summed<T> {
  static HWY_INLINE State<T, 1> of(Vec<T> x, const Context<T>& /*context*/) { return {x * x}; }
  static HWY_INLINE State<T, 2> finish(State<T, 1> sum, const Context<T>& /*context*/,
                                       Vec<T> /*count*/) {
    return {hn::Sqrt(sum[0]), sum[0]};
  }
};

// Of a small, whole order, which is the parameter. That of 0 counts.
template <class T>
struct WholeOrder : Summed<T> {
  static HWY_INLINE State<T, 1> of(Vec<T> x, const Context<T>& context) {
    const auto order = static_cast<int>(hn::GetLane(context.parameter));
    if (order == 0) return {hn::IfThenZeroElse(x == zeros<T>(), splat(T{1}))};
    const Vec<T> square = x * x;
    Vec<T> power = square * (order % 2 == 0 ? square : hn::Abs(x));
    for (int rest = order - 4; rest > 0; rest -= 2) power = power * square;
    return {power};
  }
};

// Of any order, which is the parameter. The root takes back what the logarithm loses.
template <class T>
struct Minkowski : Summed<T> {
  static HWY_INLINE State<T, 1> of(Vec<T> x, const Context<T>& context) {
    return {exponential(logarithm(hn::Abs(x)) * context.parameter)};
  }
  static HWY_INLINE State<T, 2> finish(State<T, 1> sum, const Context<T>& context,
                                       Vec<T> /*count*/) {
    if (hn::GetLane(context.parameter) == 0) return {sum[0], sum[0]};
    return {exponential(logarithm(sum[0]) / context.parameter), sum[0]};
  }
};

template <bool kSmallest>
struct Chebyshev {
  template <class T>
  struct Of : Manhattan<T> {
    using S = State<T, 1>;
    static HWY_INLINE S merge(S a, S b) { return {bound_of<kSmallest, T>(a[0], b[0])}; }
  };
};

void prepare_norm(reduce::Job& job) {
  const DType dtype = job.results[0].dtype;
  const double order = job.parameter;
  if (!is_float(job.input.dtype)) return;
  if (order == 1 || order == 2) {
    job.kernels = order == 1 ? float_kernels<Manhattan>(dtype) : float_kernels<Euclidean>(dtype);
  } else if (std::isinf(order)) {
    job.kernels = order < 0 ? float_kernels<Chebyshev<true>::Of>(dtype)
                            : float_kernels<Chebyshev<false>::Of>(dtype);
  } else if (order >= 0 && order <= 16 && order == std::floor(order)) {
    job.kernels = float_kernels<WholeOrder, Minkowski>(dtype);
  } else {
    job.kernels = float_kernels<Minkowski>(dtype);
    job.cycles = 2;
  }
}

std::array<Exact, 2> norm(Reduction::Values values, int64_t count, double order) {
  Precise total = order == -HUGE_VAL ? HUGE_VALL : 0;
  for (int64_t i = 0; i < count; ++i) {
    const Precise size = std::fabs(values(i));
    if (!std::isinf(order)) {
      total += order == 0 ? Precise(size != 0) : order == 2 ? size * size : std::pow(size, order);
    } else if (std::isnan(size) || (order > 0 ? size > total : size < total)) {
      total = size;
    }
  }
  return {order == 0 || std::isinf(order) ? total : std::pow(total, 1 / Precise{order})};
}

// The largest value, or 0 where that is not finite.
template <class T>
struct Peak : Reducer<T, 1> {
  using S = State<T, 1>;
  static HWY_INLINE S of(Vec<T> x, const Context<T>& /*context*/) { return {x}; }
  static HWY_INLINE S merge(S a, S b) { return {hn::Max(a[0], b[0])}; }
  static HWY_INLINE State<T, 2> finish(S peak, const Context<T>& /*context*/, Vec<T> /*count*/) {
    return {hn::IfThenElseZero(hn::IsFinite(peak[0]), peak[0]), peak[0]};
  }
};

template <class T>
struct LogSumExp : Summed<T> {
  static constexpr bool kCentered = true;
  static HWY_INLINE State<T, 1> of(Vec<T> x, const Context<T>& context) {
    return {keeping_nan(x, Exponential(x - context.center).value())};
  }
  static HWY_INLINE State<T, 2> finish(State<T, 1> sum, const Context<T>& context,
                                       Vec<T> /*count*/) {
    return {logarithm(sum[0]) + context.center, sum[0]};
  }
};

void prepare_logsumexp(reduce::Job& job) {
  job.kernels = float_kernels<LogSumExp>(job.results[0].dtype);
  job.center = float_kernels<Peak>(job.results[0].dtype);
}

std::array<Exact, 2> logsumexp(Reduction::Values values, int64_t count, double /*unused*/) {
  Precise peak = -HUGE_VALL, sum = 0;
  for (int64_t i = 0; i < count; ++i) peak = std::max(peak, values(i));
  if (std::isinf(peak)) peak = 0;
  for (int64_t i = 0; i < count; ++i) sum += std::exp(values(i) - peak);
  return {std::log(sum) + peak};
}

constexpr Reduction kRows[] = {
    {.name = "norm",
     .returns = Reduction::kOne,
     .cycles = 0.15,
     .prepare = &prepare_norm,
     .definition = &norm,
     .serves = "linalg_vector_norm norm"},
    {"logsumexp", Reduction::kOne, 0.5, &prepare_logsumexp, &logsumexp},
};

}  // namespace

std::span<const Reduction> norms_rows() { return kRows; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Reduction> cliffless::reduction::norms() {
  return CLIFFLESS_DISPATCH(norms_rows);
}
#endif
