#include "ops/conv/winograd_transform.h"

#include <algorithm>
#include <utility>

#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using namespace convolution;

// The points are 0, then pairs +p and -p, then infinity. Powers of two scale exactly.
constexpr double kPairs[] = {1, 2, 0.5};

constexpr double power(double base, int exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

template <class T, int kPoints>
struct Formulas {
  using V = Vec<T>;
  static constexpr int kPairCount = kPoints / 2 - 1;

  static HWY_INLINE V scaled(double factor, V value) {
    return factor == 1 ? value : hn::Mul(splat(static_cast<T>(factor)), value);
  }
  static HWY_INLINE V add_scaled(double factor, V value, V addend) {
    if (factor == 1) return hn::Add(addend, value);
    return hn::MulAdd(splat(static_cast<T>(factor)), value, addend);
  }

  // The product of x^2 - p^2 over the pairs other than `skipped`.
  static constexpr double others(double x, int skipped) {
    double product = 1;
    for (int i = 0; i < kPairCount; ++i) product *= i == skipped ? 1 : x * x - power(kPairs[i], 2);
    return product;
  }

  // Filters the first `length` values with x^2 - p^2, for each pair but the first and `skipped`.
  static HWY_INLINE void filter_others(V (&s)[kPoints], int length, int skipped) {
    CLIFFLESS_UNROLL
    for (int i = 1; i < kPairCount; ++i) {
      if (i == skipped) continue;
      length -= 2;
      CLIFFLESS_UNROLL
      for (int j = 0; j < kPoints - 2; ++j) {
        if (j < length) s[j] = add_scaled(-power(kPairs[i], 2), s[j], s[j + 2]);
      }
    }
  }

  // Every point but +1 starts from differences of inputs, which cancel a large mean exactly.
  static HWY_INLINE void input(const V (&d)[kPoints], V (&v)[kPoints]) {
    V s[kPoints];
    CLIFFLESS_UNROLL
    for (int point = 1; point <= 2; ++point) {
      CLIFFLESS_UNROLL
      for (int j = 0; j < kPoints - 3; ++j) {
        s[j] = point == 1 ? hn::Add(d[j + 2], d[j + 1]) : hn::Sub(d[j + 2], d[j + 1]);
      }
      filter_others(s, kPoints - 3, 0);
      v[point] = s[0];
    }
    CLIFFLESS_UNROLL
    for (int i = 0; i < kPairCount; ++i) {
      CLIFFLESS_UNROLL
      for (int j = 0; j < kPoints - 2; ++j) s[j] = hn::Sub(d[j + 2], d[j]);
      filter_others(s, kPoints - 2, i);
      if (i == 0) {
        v[0] = s[0];
        v[kPoints - 1] = s[1];
      } else {
        v[2 * i + 1] = add_scaled(kPairs[i], s[1], s[2]);
        v[2 * i + 2] = add_scaled(-kPairs[i], s[1], s[2]);
      }
    }
  }

  template <int kTaps>
  static HWY_INLINE void filter(const V (&g)[kTaps], V (&u)[kPoints]) {
    u[0] = scaled(1 / others(0, -1), g[0]);
    u[kPoints - 1] = g[kTaps - 1];
    CLIFFLESS_UNROLL
    for (int i = 0; i < kPairCount; ++i) {
      const double p = kPairs[i];
      V parts[2] = {g[0], g[1]};  // even and odd taps
      CLIFFLESS_UNROLL
      for (int k = 2; k < kTaps; ++k)
        parts[k % 2] = add_scaled(power(p, k / 2 * 2), g[k], parts[k % 2]);
      const double scale = 1 / (2 * p * p * others(p, i));
      const V even = scaled(scale, parts[0]);
      u[2 * i + 1] = add_scaled(scale * p, parts[1], even);
      u[2 * i + 2] = add_scaled(-scale * p, parts[1], even);
    }
  }

  template <int kOutputs>
  static HWY_INLINE void output(const V (&m)[kPoints], V (&y)[kOutputs]) {
    CLIFFLESS_UNROLL
    for (int k = 0; k < kOutputs; ++k) {
      CLIFFLESS_UNROLL
      for (int i = 0; i < kPairCount; ++i) {
        const V pair =
            k % 2 == 0 ? hn::Add(m[2 * i + 1], m[2 * i + 2]) : hn::Sub(m[2 * i + 1], m[2 * i + 2]);
        y[k] = i == 0 ? pair : add_scaled(power(kPairs[i], k), pair, y[k]);
      }
    }
    y[0] = hn::Add(y[0], m[0]);
    y[kOutputs - 1] = hn::Add(y[kOutputs - 1], m[kPoints - 1]);
  }
};

template <class T, Stage kStage, int kFrom, int kTo>
T run_pass(const typename Transform<T>::Pass& pass) {
  auto p = pass;  // which the stores cannot alias
  Vec<T> total = zeros<T>();
  for (; p.lines > 0; --p.lines, p.from += p.from_line, p.to += p.to_line) {
    for (int64_t c = 0; c < p.count; c += kLanes<T>) {
      Vec<T> from[kFrom];
      Vec<T> to[kTo];
      CLIFFLESS_UNROLL
      for (int i = 0; i < kFrom; ++i) from[i] = load(p.from + i * p.from_point + c);
      if constexpr (kStage == Stage::kInput) Formulas<T, kTo>::input(from, to);
      if constexpr (kStage == Stage::kFilter) Formulas<T, kTo>::filter(from, to);
      if constexpr (kStage == Stage::kOutput) {
        Formulas<T, kFrom>::output(from, to);
        Vec<T> sum = hn::Abs(to[0]);
        CLIFFLESS_UNROLL
        for (int i = 1; i < kTo; ++i) sum = hn::Add(sum, hn::Abs(to[i]));
        total = hn::Add(total, sum);
      }
      CLIFFLESS_UNROLL
      for (int i = 0; i < kTo; ++i) store(to[i], p.to + i * p.to_point + c);
    }
  }
  return kStage == Stage::kOutput ? sum_of_lanes<T>(total) : 0;
}

template <class T, int kPoints, int... kIndex>
auto kernel_with(Stage stage, Filtering axis, std::integer_sequence<int, kIndex...> /*indices*/) {
  constexpr std::array kFilters{&run_pass<T, Stage::kFilter, kIndex + 2, kPoints>...};
  constexpr std::array kOutputs{&run_pass<T, Stage::kOutput, kPoints, kIndex + 2>...};
  if (stage == Stage::kInput) return &run_pass<T, Stage::kInput, kPoints, kPoints>;
  return stage == Stage::kFilter ? kFilters[axis.taps - 2] : kOutputs[axis.outputs() - 2];
}

template <class T>
typename Transform<T>::Kernel kernel_for(Stage stage, Filtering axis) {
  if (axis.points == 4) return kernel_with<T, 4>(stage, axis, std::make_integer_sequence<int, 2>());
  if (axis.points == 6) return kernel_with<T, 6>(stage, axis, std::make_integer_sequence<int, 4>());
  if (axis.points == 8) return kernel_with<T, 8>(stage, axis, std::make_integer_sequence<int, 6>());
  return nullptr;
}

}  // namespace

auto winograd_kernels(Stage stage, Filtering axis) {
  return std::pair(kernel_for<float>(stage, axis), kernel_for<double>(stage, axis));
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::convolution {

template <class T>
Transform<T>::Transform(Stage stage, const std::array<Filtering, 2>& axes)
    : from_cols_(stage == Stage::kFilter ? axes[1].taps : axes[1].points),
      to_rows_(stage == Stage::kOutput ? axes[0].outputs() : axes[0].points) {
  for (int i = 0; i < 2; ++i)
    kernels_[i] = std::get<Kernel>(CLIFFLESS_DISPATCH(winograd_kernels, stage, axes[i]));
}

template <class T>
T Transform<T>::operator()(Grid<const T> from, Grid<T> to, int64_t count) const {
  if (kernels_[0] == nullptr)
    return kernels_[1]({from.data, from.col, 0, to.data, to.col, 0, 1, count});
  if (kernels_[1] == nullptr)
    return kernels_[0]({from.data, from.row, 0, to.data, to.row, 0, 1, count});
  constexpr int64_t kChannels = 256 / sizeof(T);
  alignas(64) T between[8 * 8 * kChannels];
  const int64_t row = from_cols_ * kChannels;
  T total = 0;
  for (int64_t c = 0; c < count; c += kChannels) {
    const int64_t part = std::min(kChannels, count - c);
    kernels_[0]({from.data + c, from.row, from.col, between, row, kChannels, from_cols_, part});
    total += kernels_[1]({between, kChannels, row, to.data + c, to.col, to.row, to_rows_, part});
  }
  return total;
}

template class Transform<float>;
template class Transform<double>;

}  // namespace cliffless::convolution
#endif
