#pragma once

#include <span>
#include <vector>

#include "cliffless/ops.h"
#include "core/integer.h"

namespace cliffless::roi {

// A bin's samples form a grid, so their sum is a weighted sum over some rows of a weighted sum over
// some columns. This lists those rows and columns for every bin of every box, once for all
// channels.
template <class T>
class Bins {
 public:
  struct Tap {
    int32_t pixel;
    T weight;
  };
  using Region = std::array<Range, 2>;  // rows and columns; never empty

  // Boxes of one image that share a staged region.
  struct Group {
    int64_t image;
    Region region;
    std::span<const int64_t> boxes;  // neighbours follow each other
  };

  // Throws Error for a bad box.
  explicit Bins(const RoiAlignProblem& problem);

  std::span<const Tap> taps(int64_t box, int axis, int64_t bin) const {
    const int64_t* start = &starts_[box * (bins_[0] + bins_[1]) + axis * bins_[0] + bin];
    return {taps_.data() + start[0], taps_.data() + start[1]};
  }

  // How many samples each bin of the box has, with those outside the image.
  T samples(int64_t box) const { return samples_[box]; }

  // One for each image that has boxes. With `may_split`, one for each box of an image whose boxes
  // cover less than the region around them all.
  std::vector<Group> groups(bool may_split) const;

 private:
  Range add_axis(const RoiAlignProblem& p, int64_t box, int axis);

  std::array<int64_t, 2> bins_;
  std::vector<Tap> taps_;
  std::vector<int64_t> starts_{0};
  std::vector<T> samples_;
  std::vector<int64_t> images_;
  std::vector<Region> regions_;
  std::vector<int64_t> order_;
};

}  // namespace cliffless::roi
