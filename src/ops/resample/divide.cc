#include "ops/resample/divide.h"

#include <algorithm>
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// `axes` have the tile's shape. Each varies along one dimension at most.
template <class T>
void divide_as(const View& tile, const std::array<View, 3>& axes, T common) {
  const LoopNest<4> nest({&tile, &axes[0], &axes[1], &axes[2]});
  const int outer = nest.loops[0].stride[0] == 1 ? 1 : 0;
  const int64_t length = outer == 1 ? nest.loops[0].size : 1;
  for (int64_t i = 0, end = nest.iterations(outer); i < end; ++i) {
    const auto at = nest.offsets(outer, i);
    T* const line = tile.as<T>() + at[0];
    T factor = common;
    const T* varying = nullptr;
    for (int axis = 0; axis < 3; ++axis) {
      const T* const divisor = axes[axis].as<T>() + at[axis + 1];
      if (outer == 1 && nest.loops[0].stride[axis + 1] != 0) {
        varying = divisor;
      } else {
        factor *= *divisor;
      }
    }
    for_each_vector<T>(length, [&](int64_t j, auto lanes) CLIFFLESS_BODY {
      const Vec<T> by =
          varying != nullptr ? lanes.load(varying + j) * splat(factor) : splat(factor);
      lanes.store(lanes.load(line + j) / by, line + j);
    });
  }
}

}  // namespace

void divide_tile(const View& tile, const std::array<View, 3>& axes, double common) {
  tile.dtype == DType::kFloat64 ? divide_as(tile, axes, common)
                                : divide_as(tile, axes, static_cast<float>(common));
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

resampling::Divider::Divider(const Resampling& r) {
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<double>& divisors = r.divisors[axis];
    if (divisors.empty()) continue;
    if (std::ranges::count(divisors, divisors[0]) == std::ssize(divisors)) {
      common_ *= divisors[0];
    } else {
      wide_[axis] = divisors;
      narrow_[axis].assign(divisors.begin(), divisors.end());
    }
  }
}

void resampling::Divider::operator()(const View& tile, const Box& box) const {
  static constexpr double kWideOne = 1;
  static constexpr float kNarrowOne = 1;
  const bool wide = tile.dtype == DType::kFloat64;
  std::array<View, 3> axes;
  for (int axis = 0; axis < 3; ++axis) {
    const void* data = wide ? static_cast<const void*>(&kWideOne) : &kNarrowOne;
    axes[axis] = {nullptr, tile.dtype, tile.rank, tile.size};
    if (!wide_[axis].empty()) {
      const int64_t first = box[axis + 2].first;
      data = wide ? static_cast<const void*>(&wide_[axis][first]) : &narrow_[axis][first];
      axes[axis].stride[axis + 2] = 1;
    }
    axes[axis].data = const_cast<void*>(data);
  }
  CLIFFLESS_DISPATCH(divide_tile, tile, axes, common_);
}

}  // namespace cliffless
#endif
