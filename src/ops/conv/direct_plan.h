// Blocking and cost of the direct algorithm.
#pragma once

#include "ops/conv/correlation.h"
#include "ops/conv/patch.h"

namespace cliffless::convolution {

// A task computes one block of outputs for a range of groups and output channels. It takes the
// input channels a chunk at a time, and sums in scratch memory.
struct DirectPlan {
  PatchLayout layout;
  Split groups{};
  Split outs{};
  Split chunks{};
  int64_t sum_pitch = 0;  // between the output channels in scratch memory
  int workers = 1;
  bool prefetches = false;
  double seconds = 0;  // the estimate; kNever if a patch would be too large

  static DirectPlan best(const Correlation& c);

  struct Task {
    Block block;
    Range groups;
    Range outs;
  };
  Task task(int64_t number) const {
    const Range out_range = outs.take(number);
    const Range group_range = groups.take(number);
    return {layout.take(number), group_range, out_range};
  }
  int64_t tasks() const { return layout.count() * groups.pieces() * outs.pieces(); }
};

}  // namespace cliffless::convolution
