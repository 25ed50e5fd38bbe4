#include "ops/nms/box_grid.h"

#include <cmath>
#include <limits>
#include <numeric>

namespace cliffless::suppression {
namespace {

constexpr int64_t kBoxesPerCell = 8;
constexpr int64_t kSamplesPerLine = 8;

}  // namespace

template <class T>
BoxGrid<T>::BoxGrid(const View& boxes) : slot_of_(boxes.size[0], kNoSlot) {
  const auto at = [&](int64_t box, int i) {
    return boxes.as<T>()[box * boxes.stride[0] + i * boxes.stride[1]];
  };
  const auto extent = [&](int64_t box, int axis) -> T { return at(box, axis + 2) - at(box, axis); };
  const auto area = [&](int64_t box) -> T { return extent(box, 0) * extent(box, 1); };
  std::vector<int32_t> proper;
  proper.reserve(boxes.size[0]);
  for (int32_t box = 0; box < boxes.size[0]; ++box) {
    if (!(extent(box, 0) > 0 && area(box) > 0 && std::isfinite(area(box)))) continue;
    proper.push_back(box);
    for (int axis = 0; axis < 2; ++axis)
      longest_[axis] = std::max<double>(longest_[axis], extent(box, axis));
  }

  const int64_t count = std::ssize(proper);
  while (count > 128 && 4 * side_ * side_ * kBoxesPerCell <= 2 * count) side_ *= 2;
  for (int axis = 0; axis < 2 && side_ > 1; ++axis) {
    std::vector<T> sample(side_ * kSamplesPerLine);
    for (int64_t i = 0; i < std::ssize(sample); ++i)
      sample[i] = at(proper[i * count / std::ssize(sample)], axis);
    std::sort(sample.begin(), sample.end());
    for (int64_t i = 0; i < side_; ++i) lines_[axis].push_back(sample[i * kSamplesPerLine]);
  }

  // A counting sort. Until a box has its slot, slot_of_ holds its cell.
  starts_.assign(side_ * side_ + 1, 0);
  for (const int32_t box : proper) {
    slot_of_[box] = static_cast<int32_t>(cell(1, at(box, 1)) * side_ + cell(0, at(box, 0)));
    ++starts_[slot_of_[box]];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (auto& column : columns_) column.resize(count + kSlack);
  for (const int32_t box : proper) {
    const int32_t slot = slot_of_[box] = --starts_[slot_of_[box]];
    for (int i = 0; i < 4; ++i) columns_[i][slot] = at(box, i);
    columns_[kArea][slot] = area(box);
  }
}

template <class T>
int64_t BoxGrid<T>::cell(int axis, double position) const {
  int64_t index = 0;
  for (int64_t step = side_ / 2; step > 0; step /= 2) {
    index += step * static_cast<int64_t>(lines_[axis][index + step] <= position);
  }
  return index;
}

// An IoU is at most that of the two intervals on one axis. For it to exceed t, the other interval
// must start less than (1 - t) extents after this one, and less than (1 / t - 1) extents before.
template <class T>
Range BoxGrid<T>::reach(int32_t slot, int axis, double threshold) const {
  // The margins allow for rounding, which has no bound once areas are subnormal.
  const bool tiny = columns_[kArea][slot] < std::numeric_limits<T>::min() * 0x1p40;
  const double t = tiny ? 0 : std::clamp(0.999 * threshold - 1e-6, 0.0, 0.999);
  const double start = columns_[axis][slot];
  const double extent = columns_[axis + 2][slot] - start;
  const double before = t > 0 ? std::min((1 / t - 1) * extent, longest_[axis]) : longest_[axis];
  const int64_t first = cell(axis, start - 1.001 * before);
  return {first, cell(axis, start + 1.001 * (1 - t) * extent) + 1 - first};
}

template class BoxGrid<float>;
template class BoxGrid<double>;

}  // namespace cliffless::suppression
