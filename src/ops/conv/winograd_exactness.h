// Winograd's transforms mix all taps and all inputs of a tile, with factors such as 1/6. That costs
// an ordinary network nothing but rounding. These find the data for which a plain sum is exact, or
// keeps a range, and which is therefore left to a plain sum. On ordinary data they return after
// reading a few values.
#pragma once

#include "ops/conv/algorithms.h"

namespace cliffless::convolution {

// Whether all values are whole numbers, or whole numbers of halves, quarters and so on to 1/256.
bool is_whole(const View& values);

// Whether a Correlation's weights are whole, or have one sign as those of a blur do, or have a tap
// that is zero in every channel as a causal mask does.
bool promises_exact_results(const View& weight);

// With the cheapest of the algorithms that add up each output by itself.
void run_plainly(const Correlation& c);

}  // namespace cliffless::convolution
