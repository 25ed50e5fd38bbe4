#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cliffless/view.h"
#include "core/integer.h"

namespace cliffless::suppression {

// Boxes, sorted into the cells of a grid by their first corner. The grid's lines are quantiles, so
// outliers and the offsets that batched_nms gives each class do not crowd the boxes into one cell.
//
// A box whose area is not positive and finite has an IoU of 0 or NaN with every box. It neither
// suppresses nor is suppressed, and gets no slot.
template <class T>
class BoxGrid {
 public:
  static constexpr int32_t kNoSlot = -1;
  static constexpr int kArea = 4;
  static constexpr int64_t kSlack = 16;  // slots of no area after the last, for whole vectors

  BoxGrid() = default;
  explicit BoxGrid(const View& boxes);

  int64_t slots() const { return starts_.back(); }
  int32_t slot_of(int64_t box) const { return slot_of_[box]; }
  // x1, y1, x2, y2 or the area, by slot.
  const T* column(int i) const { return columns_[i].data(); }

  // The cells along one axis that hold every box whose IoU with this one may exceed `threshold`.
  Range reach(int32_t slot, int axis, double threshold) const;
  Range slots_in(int64_t row, Range cols) const {
    const int32_t* starts = starts_.data() + row * side_;
    return {starts[cols.first], starts[cols.end()] - starts[cols.first]};
  }

 private:
  int64_t cell(int axis, double position) const;

  int64_t side_ = 1;  // a power of two
  std::array<std::vector<double>, 2> lines_;
  std::array<double, 2> longest_{};
  std::vector<int32_t> starts_{0};
  std::vector<int32_t> slot_of_;
  std::array<std::vector<T>, 5> columns_;
};

}  // namespace cliffless::suppression
