#include "ops/roi_align/bins.h"

#include <numeric>
#include <tuple>

#include "ops/roi_align/problem.h"

namespace cliffless::roi {
namespace {

// Boxes are taken from left to right in bands of this height, so that their pixels stay in L2.
constexpr int64_t kBand = 32;

Range around(Range a, Range b) {
  const int64_t first = std::min(a.first, b.first);
  return {first, std::max(a.end(), b.end()) - first};
}

}  // namespace

template <class T>
Bins<T>::Bins(const RoiAlignProblem& p)
    : bins_{p.output.size[2], p.output.size[3]}, order_(p.boxes.size[0]) {
  check_boxes(p);
  const int64_t count = p.boxes.size[0];
  starts_.reserve(count * (bins_[0] + bins_[1]) + 1);
  taps_.reserve(4 * starts_.capacity());
  std::vector<std::tuple<int64_t, int64_t, int64_t, int64_t>> places(count);
  for (int64_t box = 0; box < count; ++box) {
    images_.push_back(
        std::clamp<int64_t>(static_cast<int64_t>(box_value(p, box, 0)), 0, p.input.size[0] - 1));
    const Range rows = add_axis(p, box, 0);
    const Range cols = add_axis(p, box, 1);
    regions_.push_back({rows, cols});
    samples_.push_back(std::max<T>(Samples<T>(p, box, 0).count * Samples<T>(p, box, 1).count, 1));
    places[box] = {images_[box], (rows.first + rows.count / 2) / kBand, cols.first + cols.count / 2,
                   box};
  }
  std::sort(places.begin(), places.end());
  for (int64_t i = 0; i < count; ++i) order_[i] = std::get<3>(places[i]);
}

template <class T>
Range Bins<T>::add_axis(const RoiAlignProblem& p, int64_t box, int axis) {
  const Samples<T> samples(p, box, axis);
  const auto count = static_cast<int64_t>(std::max(samples.count, T{0}));
  // Samples that share a pixel share a tap. Rows of one or two samples are left apart, since a loop
  // of constant length is faster there than a shorter one.
  const int64_t lookback = axis == 0 && count <= 2 ? 0 : 2;
  int64_t least = samples.size - 1, most = 0;
  for (int64_t bin = 0; bin < bins_[axis]; ++bin) {
    const auto add = [&](int64_t pixel, T weight) {
      for (int64_t i = std::max(starts_.back(), std::ssize(taps_) - lookback);
           i < std::ssize(taps_); ++i) {
        if (taps_[i].pixel != pixel) continue;
        taps_[i].weight += weight;
        return;
      }
      taps_.push_back({static_cast<int32_t>(pixel), weight});
    };
    typename Samples<T>::Point point{};
    for (int64_t sample = 0; sample < count; ++sample) {
      if (!samples.locate(bin, sample, point)) continue;
      add(point.low, 1 - point.fraction);
      add(point.high, point.fraction);
      least = std::min(least, point.low);
      most = std::max(most, point.high);
    }
    starts_.push_back(std::ssize(taps_));
  }
  return {least, std::max<int64_t>(most + 1 - least, 1)};
}

template <class T>
auto Bins<T>::groups(bool may_split) const -> std::vector<Group> {
  // Staging a region costs about this many pixels besides its own.
  constexpr int64_t kOverhead = 64;
  std::vector<Group> result;
  for (auto first = order_.begin(), end = first; first != order_.end(); first = end) {
    Region all = regions_[*first];
    int64_t covered = 0;
    for (; end != order_.end() && images_[*end] == images_[*first]; ++end) {
      const auto [rows, cols] = regions_[*end];
      all = {around(all[0], rows), around(all[1], cols)};
      covered += rows.count * (cols.count + 16) + kOverhead;
    }
    if (may_split && covered < all[0].count * all[1].count) {
      for (auto box = first; box != end; ++box)
        result.push_back({images_[*box], regions_[*box], {box, box + 1}});
    } else {
      result.push_back({images_[*first], all, {first, end}});
    }
  }
  return result;
}

template class Bins<float>;
template class Bins<double>;

}  // namespace cliffless::roi
