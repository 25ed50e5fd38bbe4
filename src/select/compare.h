#pragma once

#include "cliffless/view.h"

namespace cliffless {

// Whether two results have one shape, dtype and layout, and values that differ by rounding alone.
// It reads an evenly spread sample, since reading everything would cost more than most kernels.
// Non-finite values are passed over: some of stock's kernels spread them.
bool results_agree(const View& a, const View& b);

}  // namespace cliffless
