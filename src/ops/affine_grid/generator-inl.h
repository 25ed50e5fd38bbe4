// Computes any run of an affine grid's points. The fused warp shares it, and so samples at exactly
// the coordinates that affine_grid would store.
#include "simd/per_target.h"
#if defined(CLIFFLESS_OPS_AFFINE_GRID_GENERATOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_AFFINE_GRID_GENERATOR_INL_H_
#undef CLIFFLESS_OPS_AFFINE_GRID_GENERATOR_INL_H_
#else
#define CLIFFLESS_OPS_AFFINE_GRID_GENERATOR_INL_H_
#endif

#include <array>
#include <vector>

#include "core/element.h"
#include "core/integer.h"
#include "ops/affine_grid/problem.h"

CLIFFLESS_BEGIN_TARGET

template <class T, int kAxes>
class GridGenerator {
 public:
  // `sizes` is width, height and perhaps depth.
  GridGenerator(const View& theta, const std::array<int64_t, kAxes>& sizes, bool align_corners)
      : theta_(theta), sizes_(sizes) {
    for (int a = 0; a < kAxes; ++a) {
      // Each x is repeated for the point's coordinates, which lie side by side.
      const int repeats = a == 0 ? kAxes : 1;
      base_[a].reserve(sizes[a] * repeats);
      for (int64_t i = 0; i < sizes[a]; ++i) {
        base_[a].insert(base_[a].end(), repeats,
                        affine::base_coordinate<T>(i, sizes[a], align_corners));
      }
    }
  }

  // Writes kAxes coordinates for each of the `points` of one image, counted row by row.
  void generate(int64_t image, Range points, T* to) const {
    // Column j of theta, repeated: a vector may start at any of a point's coordinates.
    T columns[kAxes + 1][kLanes<T> + kAxes];
    for (int j = 0; j <= kAxes; ++j) {
      for (int i = 0; i < kAxes; ++i) {
        const int64_t at = image * theta_.stride[0] + i * theta_.stride[1] + j * theta_.stride[2];
        const auto value = static_cast<T>(read(theta_, at));
        for (int lane = i; lane < kLanes<T> + kAxes; lane += kAxes) columns[j][lane] = value;
      }
    }
    int64_t line = points.first / sizes_[0];
    int64_t col = points.first % sizes_[0];
    for (int64_t left = points.count; left > 0; ++line, col = 0) {
      const int64_t count = std::min(left, sizes_[0] - col);
      const T* xs = base_[0].data() + col * kAxes;
      const Vec<T> y = splat(base_[1][kAxes == 2 ? line : line % sizes_[1]]);
      const Vec<T> z = splat(kAxes == 2 ? T{0} : base_[kAxes - 1][line / sizes_[1]]);
      for_each_vector<T>(count * kAxes, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
        const int64_t phase = kLanes<T> % kAxes == 0 ? 0 : i % kAxes;
        Vec<T> sum =
            hn::MulAdd(y, load(columns[1] + phase), lanes.load(xs + i) * load(columns[0] + phase));
        if constexpr (kAxes == 3) sum = hn::MulAdd(z, load(columns[2] + phase), sum);
        lanes.store(sum + load(columns[kAxes] + phase), to + i);
      });
      to += count * kAxes;
      left -= count;
    }
  }

 private:
  View theta_;
  std::array<int64_t, kAxes> sizes_;
  std::array<std::vector<T>, kAxes> base_;
};

CLIFFLESS_END_TARGET

#endif
