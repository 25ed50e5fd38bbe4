// Blocking and cost of the sliding algorithm.
#pragma once

#include <vector>

#include "ops/conv/window.h"

namespace cliffless::convolution {

inline constexpr int kLongestChain = 5;
// Fewer sums would wait for each other's multiply-adds. Tiles have any even height from this one up
// to half of the registers.
inline constexpr int kLowestTile = 8;

// A register tile is `height` vectors of outputs, `pitch` apart in the window: one under another,
// or, for a kernel that is wide rather than high, side by side. Taps that also lie `pitch` apart
// form a chain, and share their loads.
//
// A task is one block for a range of groups. A window holds a slab of the input channels.
struct SlidingPlan {
  Blocks blocks;
  Split groups, slabs;
  bool upright;
  int64_t height;
  int64_t pitch;
  int workers;
  WindowLayout window;

  explicit SlidingPlan(const Correlation& c);

  int64_t tasks() const { return blocks.count() * groups.pieces(); }
  // The block with its outputs rounded up to whole tiles.
  Block padded(Block block) const;
  double seconds(const Correlation& c) const;

  struct Chain {
    int64_t offset;  // in the window
    int64_t length;
  };
  // For one channel. `order` gets the numbers of the taps, chain after chain.
  std::vector<Chain> chains(std::vector<int64_t>& order) const;

 private:
  int64_t lanes_;
};

}  // namespace cliffless::convolution
