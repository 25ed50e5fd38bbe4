// Supplies the coordinates of a block of points, from a grid in any layout or from theta.
#include "simd/per_target.h"
#if defined(CLIFFLESS_OPS_GRID_SAMPLE_POINTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_OPS_GRID_SAMPLE_POINTS_INL_H_
#undef CLIFFLESS_OPS_GRID_SAMPLE_POINTS_INL_H_
#else
#define CLIFFLESS_OPS_GRID_SAMPLE_POINTS_INL_H_
#endif

#include <algorithm>
#include <optional>

#include "core/layout.h"
#include "engines/move/copy.h"
#include "ops/affine_grid/generator-inl.h"

CLIFFLESS_BEGIN_TARGET

template <class T>
class Points {
 public:
  static constexpr int64_t kSlack = 3 * kLanes<T>;

  explicit Points(const GridSampleProblem& p) : grid_(p.grid), axes_(p.input.rank - 2) {
    if (p.theta.present()) {
      generator_.emplace(p.theta, std::array{p.output.size[3], p.output.size[2]}, p.align_corners);
    } else {
      in_place_ = grid_.dtype == kDTypeOf<T> && is_contiguous(grid_.sliced(0, 0, 1));
    }
  }

  // Each point's coordinates are adjacent, and a whole number of vectors of points can be read.
  // `stage` has room for the coordinates and kSlack more.
  const T* get(int64_t image, Range points, T* stage) const {
    if (in_place_ && points.count % kLanes<T> == 0)
      return grid_.as<T>() + image * grid_.stride[0] + axes_ * points.first;
    if (generator_) {
      generator_->generate(image, points, stage);
    } else {
      copy_flat(stage, kDTypeOf<T>, grid_.sliced(0, image, 1),
                {axes_ * points.first, axes_ * points.count});
    }
    std::fill_n(stage + axes_ * points.count, kSlack, T{0});
    return stage;
  }

 private:
  View grid_;
  int64_t axes_;
  bool in_place_ = false;
  std::optional<GridGenerator<T, 2>> generator_;
};

CLIFFLESS_END_TARGET

#endif
