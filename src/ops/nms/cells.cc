// Greedy suppression in which a kept box meets only the boxes of the grid cells around it, a vector
// at a time. Memory is linear. Each IoU takes stock's operations in stock's order, so the same
// boxes are kept.
#include <cmath>
#include <limits>

#include "core/parallel.h"
#include "engines/multiply/tile-inl.h"
#include "ops/nms/box_grid.h"
#include "ops/nms/problem.h"
#include "simd/machine.h"

CLIFFLESS_BEGIN_TARGET
namespace {

using suppression::BoxGrid;

// A T exceeds the result exactly when it exceeds `threshold`.
template <class T>
T rounded_down(double threshold) {
  const auto nearest = static_cast<T>(std::min(threshold, 2.0));
  return nearest > threshold ? std::nextafter(nearest, T{-1}) : nearest;
}

// Marks the boxes that `slot` suppresses. The vectors at the ends also meet boxes outside the
// range, which does no harm, and are aligned, so that one's marks reach the next through the store
// buffer.
template <class T>
HWY_INLINE void suppress(const BoxGrid<T>& grid, int32_t slot, Range slots, T threshold, T* marks) {
  const T* column[5];
  Vec<T> box[5];
  CLIFFLESS_UNROLL
  for (int i = 0; i < 5; ++i) column[i] = grid.column(i), box[i] = splat(column[i][slot]);
  for (int64_t at = slots.first / kLanes<T> * kLanes<T>; at < slots.end(); at += kLanes<T>) {
    const auto common = [&](int i) CLIFFLESS_BODY {
      return hn::Max(zeros<T>(), hn::Min(box[i + 2], load(column[i + 2] + at)) -
                                     hn::Max(box[i], load(column[i] + at)));
    };
    const Vec<T> both = in_register<T>(common(0) * common(1));
    const Vec<T> iou = both / (box[4] + load(column[4] + at) - both);
    store(hn::IfThenElse(iou > splat(threshold), splat<T>(1), load(marks + at)), marks + at);
  }
}

template <class T>
void run(const NmsProblem& p) {
  std::vector<int64_t> order;
  BoxGrid<T> grid;
  parallel_each(2, workers_for(real(p.boxes.size[0]) * 30e-9), [&](int64_t task) {
    if (task == 0) order = suppression::ranking(p.scores);
    if (task == 1) grid = BoxGrid<T>(p.boxes);
  });
  std::vector<T> marks(grid.slots() + BoxGrid<T>::kSlack);
  const T threshold = rounded_down<T>(p.iou_threshold);
  size_t kept = 0;
  for (const int64_t box : order) {
    if (const int32_t slot = grid.slot_of(box); slot != BoxGrid<T>::kNoSlot) {
      if (marks[slot] != 0) continue;
      const Range cols = grid.reach(slot, 0, p.iou_threshold);
      const Range rows = grid.reach(slot, 1, p.iou_threshold);
      for (int64_t row = rows.first; row < rows.end(); ++row) {
        suppress(grid, slot, grid.slots_in(row, cols), threshold, marks.data());
      }
    }
    order[kept++] = box;
  }
  suppression::write_result(p, {order.data(), kept});
}

}  // namespace

void suppress_in_cells(const NmsProblem& p) {
  p.boxes.dtype == DType::kFloat64 ? run<double>(p) : run<float>(p);
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

Algorithm<NmsProblem> suppression::cells() {
  return {"cells",
          [](const NmsProblem& p) -> Refusal {
            if (!(p.iou_threshold >= 0)) return "the threshold is negative or NaN";
            return p.boxes.size[0] >= INT32_MAX ? "there are 2^31 boxes or more" : nullptr;
          },
          [](const NmsProblem& p) { return 1e-6 + real(p.boxes.size[0]) * 200e-9; },
          [](const NmsProblem& p) { CLIFFLESS_DISPATCH(suppress_in_cells, p); }};
}

}  // namespace cliffless
#endif
