#pragma once

#include "cliffless/ops.h"
#include "core/integer.h"
#include "core/workspace.h"
#include "select/op.h"

namespace cliffless::sampling {

// The input in packs (see engines/move/packs.h), by units of one image and one block of channels.
// With units enough for all, each worker stages its own in its cache. Otherwise they are staged at
// once.
class PackedImages {
 public:
  // Staged blocks have `step` channels; those read in place may have more.
  PackedImages(const View& input, int64_t step, int workers);

  int width() const { return width_; }
  const Split& blocks() const { return blocks_; }

  // A worker's copy of the unit that it last asked for.
  struct Cache {
    Scratch scratch;
    const void* source = nullptr;
    View packs;
  };
  View get(int64_t image, Range block, Cache& cache) const;

 private:
  int width_;
  Scratch all_;
  View input_;
  Split blocks_;
};

// Offsets into the packs are 32-bit too.
Refusal refuse_packs(const View& input);

// One core's time to stage the input, and to visit every tap of every channel once.
double staging_seconds(const GridSampleProblem& problem);
double visiting_seconds(const GridSampleProblem& problem);

}  // namespace cliffless::sampling
