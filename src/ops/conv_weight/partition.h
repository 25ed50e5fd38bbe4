// Sharing out the weight's gradient. A task sums one box of weights over one slice of the blocks of
// outputs. Slices are added up afterwards in a fixed order, so threads do not change the result.
#pragma once

#include "core/workspace.h"
#include "ops/conv/block.h"

namespace cliffless::convolution::weight {

struct Partition {
  Blocks blocks;
  Split groups, outs, channels;
  Split slices;  // of the blocks
  int workers = 1;

  struct Task {
    Range groups, outs, channels;
    int64_t slice;
  };
  int64_t boxes() const { return groups.pieces() * outs.pieces() * channels.pieces(); }
  int64_t tasks() const { return boxes() * slices.pieces(); }
  Task task(int64_t number) const;

  // Once the boxes are set: cuts slices, and channels if need be, so that all workers are busy.
  void balance(int64_t channel_unit);

  // The wall time, from one core's time for a task's block, and for finishing a task.
  double seconds(const Correlation& c, double per_block, double per_task) const;
};

// Where tasks put their sums: in the weight itself if there is one slice.
template <class T>
class Totals {
 public:
  Totals(const Correlation& c, const Partition& partition);

  // In `sums`, groups are adjacent and output channels are `out_pitch` apart. The weights of one
  // filter are `tap_pitch` apart, in row-major order.
  void put(const Partition::Task& task, T* sums, int64_t out_pitch, int64_t tap_pitch) const;
  // After the last task.
  void finish() const;

 private:
  const View weight_;
  const int64_t slices_;
  const Workspace<T> partial_;
};

// The output's gradient as the input of a window, which then has no halo.
std::array<Axis, 3> output_axes(const Correlation& c);

}  // namespace cliffless::convolution::weight
