#include "ops/resample/blend.h"

#include <cmath>

#include "core/layout.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using resampling::Filter;
using Arithmetic = resampling::Blend::Arithmetic;

template <class T, Arithmetic kArithmetic>
struct Summer {
  static constexpr int kParts = kArithmetic == Arithmetic::kRoundedInParts ? 2 : 1;
  static constexpr int64_t kN = kLanes<T>;

  // One output's sum, for kVectors vectors of lanes. `count` is at least 1.
  template <int kVectors, class Lanes = Whole<T>>
  static HWY_INLINE void vectors(T* to, const T* from, int64_t pitch, const T* weights,
                                 int64_t count, Lanes lanes = {}) {
    Vec<T> sums[kParts][kVectors];
    const auto tap = [&](auto is_first) CLIFFLESS_BODY {
      CLIFFLESS_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T> value = lanes.load(from + v * kN);
        CLIFFLESS_UNROLL
        for (int i = 0; i < kParts; ++i) {
          sums[i][v] = is_first ? value * splat(weights[i])
                                : hn::MulAdd(value, splat(weights[i]), sums[i][v]);
        }
      }
    };
    tap(std::true_type());
    while (--count > 0) {
      from += pitch, weights += kParts;
      tap(std::false_type());
    }
    CLIFFLESS_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Vec<T> sum = sums[0][v];
      if constexpr (kParts == 2) sum = hn::MulAdd(hn::Floor(sums[1][v]), splat<T>(0x1p-15), sum);
      if constexpr (kArithmetic != Arithmetic::kPlain) {
        sum = hn::Clamp(hn::Floor(sum + splat<T>(0.5)), zeros<T>(), splat<T>(255));
      }
      lanes.store(sum, to + v * kN);
    }
  }

  static HWY_INLINE void line(T* to, const T* from, int64_t pitch, const T* weights, int64_t count,
                              int64_t length, Ahead& ahead) {
    if (length < kN) return vectors<1>(to, from, pitch, weights, count, Partial<T>(length));
    int64_t i = 0;
    for (; i + 4 * kN <= length; i += 4 * kN) {
      ahead.step();
      vectors<4>(to + i, from + i, pitch, weights, count);
    }
    // The last vectors overlap those before.
    if (length - i > kN && length >= 2 * kN) {
      i = std::min(i, length - 2 * kN);
      vectors<2>(to + i, from + i, pitch, weights, count);
      i += 2 * kN;
    }
    for (; i < length; i += kN) {
      const int64_t at = std::min(i, length - kN);
      vectors<1>(to + at, from + at, pitch, weights, count);
    }
  }

  static void run(const Filter::Sum* sums, const void* weights, int dim, const View& to,
                  const View& from, int64_t first_input, Ahead& ahead) {
    const LoopNest<2> nest({&to, &from}, dim);
    const int outer = nest.loops[0].stride == std::array<int64_t, 2>{1, 1} ? 1 : 0;
    const int64_t length = outer == 1 ? nest.loops[0].size : 1;
    Ahead local = ahead;  // which the stores cannot alias
    const int64_t to_pitch = to.stride[dim], pitch = from.stride[dim], outputs = to.size[dim];
    for (int64_t i = 0, end = nest.iterations(outer); i < end; ++i) {
      const auto start = nest.offsets(outer, i);
      T* target = to.as<T>() + start[0];
      const T* const source = from.as<T>() + start[1];
      for (const Filter::Sum* sum = sums; sum < sums + outputs; ++sum, target += to_pitch) {
        if (sum->count > 0) {
          line(target, source + (sum->first - first_input) * pitch, pitch,
               static_cast<const T*>(weights) + kParts * sum->weights, sum->count, length, local);
        } else {
          for_each_vector<T>(length, [&](int64_t j, auto lanes)
                                         CLIFFLESS_BODY { lanes.store(zeros<T>(), target + j); });
        }
      }
    }
    ahead = local;
  }
};

}  // namespace

void blend_tile(Arithmetic arithmetic, const Filter::Sum* sums, const void* weights, int dim,
                const View& to, const View& from, int64_t first_input, Ahead& ahead) {
  using enum Arithmetic;
  const auto run = to.dtype == DType::kFloat64 ? &Summer<double, kPlain>::run
                   : arithmetic == kPlain      ? &Summer<float, kPlain>::run
                   : arithmetic == kRounded    ? &Summer<float, kRounded>::run
                                               : &Summer<float, kRoundedInParts>::run;
  run(sums, weights, dim, to, from, first_input, ahead);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

resampling::Blend::Blend(const Filter& filter, DType dtype) : filter_(&filter) {
  const auto weights = filter.weights();
  if (dtype == DType::kFloat64) return;
  const auto coarse = [](double weight) { return std::trunc(weight * 0x1p15) * 0x1p-15; };
  if (dtype == DType::kUInt8) {
    const bool fits =
        std::all_of(weights.begin(), weights.end(), [&](double w) { return w == coarse(w); });
    arithmetic_ = fits ? Arithmetic::kRounded : Arithmetic::kRoundedInParts;
  }
  if (arithmetic_ != Arithmetic::kRoundedInParts) {
    narrow_.assign(weights.begin(), weights.end());
    return;
  }
  for (const double weight : weights) {
    narrow_.push_back(static_cast<float>(coarse(weight)));
    narrow_.push_back(static_cast<float>((weight - coarse(weight)) * 0x1p15));
  }
}

void resampling::Blend::operator()(int dim, const View& to, int64_t first_output, const View& from,
                                   int64_t first_input, Ahead& ahead) const {
  const void* weights = narrow_.data();
  if (to.dtype == DType::kFloat64) weights = filter_->weights().data();
  CLIFFLESS_DISPATCH(blend_tile, arithmetic_, &filter_->sums()[first_output], weights, dim, to,
                     from, first_input, ahead);
}

}  // namespace cliffless
#endif
