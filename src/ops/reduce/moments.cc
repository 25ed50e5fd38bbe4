// Variances: functions of the op `reduce`.
#include "engines/reduce/kernels-inl.h"
#include "ops/reduce/problem.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// The distances to an infinite center would hide the sign of an infinite mean.
template <class T>
HWY_INLINE Vec<T> center_of(const Context<T>& context) {
  return hn::IfThenElseZero(hn::IsFinite(context.center), context.center);
}

// From the distances to a center, so that equal values give just that value, however large.
template <class T>
struct Mean : Reducer<T, 1> {
  using S = State<T, 1>;
  static constexpr bool kCentered = true;

  static HWY_INLINE S of(Vec<T> x, const Context<T>& context) { return {x - center_of(context)}; }
  static HWY_INLINE S merge(S a, S b) { return {a[0] + b[0]}; }
  static HWY_INLINE State<T, 2> finish(S sum, const Context<T>& context, Vec<T> count) {
    return {center_of(context) + sum[0] / count, sum[0]};
  }
};

// From the sums of the distances to a center, and of their squares. The parameter is the
// correction.
template <class T>
struct Variance : Reducer<T, 2> {
  using S = State<T, 2>;
  static constexpr bool kCentered = true;

  static HWY_INLINE S of(Vec<T> x, const Context<T>& context) {
    const Vec<T> distance = x - center_of(context);
    return {distance, distance * distance};
  }
  static HWY_INLINE S merge(S a, S b) { return {a[0] + b[0], a[1] + b[1]}; }
  static HWY_INLINE S finish(S sums, const Context<T>& context, Vec<T> count) {
    const Vec<T> shift = sums[0] / count;
    // Squares that overflow give inf, and an infinite value gives NaN.
    const Vec<T> squares = hn::IfThenElse(hn::IsInf(sums[1]), sums[1] + shift * zeros<T>(),
                                          hn::NegMulAdd(shift, sums[0], sums[1]));
    return {hn::IfThenZeroElse(squares < zeros<T>(), squares) / (count - context.parameter),
            center_of(context) + shift};
  }
};

template <class T>
struct Deviation {
  static HWY_INLINE State<T, 2> finish(State<T, 2> sums, const Context<T>& context, Vec<T> count) {
    const State<T, 2> both = Variance<T>::finish(sums, context, count);
    return {hn::Sqrt(both[0]), both[1]};
  }
};

// In float64, narrower values cannot overflow, and any of them is close enough to be the center.
template <template <class> class Ending>
void prepare_variance(reduce::Job& job) {
  if (job.input.dtype == DType::kFloat64) {
    job.kernels = kernels_of<Variance, double, Ending>();
    job.center = kernels_of<Mean, double>();
  } else if (is_float(job.input.dtype)) {
    job.kernels = kernels_of<Variance, double, Ending, float>();
  }
}

std::array<Exact, 2> variance(Reduction::Values values, int64_t count, double correction) {
  Precise sum = 0, squares = 0;
  for (int64_t i = 0; i < count; ++i) sum += values(i);
  const Precise mean = sum / count;
  for (int64_t i = 0; i < count; ++i) squares += (values(i) - mean) * (values(i) - mean);
  return {squares / (static_cast<Precise>(count) - correction), mean};
}

std::array<Exact, 2> deviation(Reduction::Values values, int64_t count, double correction) {
  const auto [squared, mean] = variance(values, count, correction);
  return {std::sqrt(squared.as<double>()), mean};
}

constexpr Reduction kRows[] = {
    {"var", Reduction::kOne, 0.3, &prepare_variance<Variance>, &variance},
    {"std", Reduction::kOne, 0.3, &prepare_variance<Deviation>, &deviation},
    {"var_mean", {0, 1}, 0.3, &prepare_variance<Variance>, &variance},
    {"std_mean", {0, 1}, 0.3, &prepare_variance<Deviation>, &deviation},
};

}  // namespace

std::span<const Reduction> moments_rows() { return kRows; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
std::span<const cliffless::Reduction> cliffless::reduction::moments() {
  return CLIFFLESS_DISPATCH(moments_rows);
}
#endif
