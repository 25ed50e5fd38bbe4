// Takes cache-sized tiles through one pass for each axis. A pass needs contiguous lanes across its
// axis, so a tile is transposed on the way where it has none.
#pragma once

#include "ops/resample/filter.h"
#include "select/op.h"

namespace cliffless::resampling {

enum class Lanes {
  kRows,      // along a row, and for the pass along the row, across rows
  kChannels,  // across channels in every pass
};

Refusal refuse_tiles(const Shape& shape, Lanes lanes);
double tiles_seconds(const Shape& shape, Lanes lanes);
void run_tiles(const Resampling& resampling, Lanes lanes);

}  // namespace cliffless::resampling
