// Winograd's transforms mix all taps and all inputs of a tile, with factors such as 1/6. That costs
// an ordinary network nothing but rounding. These find the data for which a plain sum is exact, or
// keeps a range, and which is therefore left to a plain sum. On ordinary data they return after
// reading a few values of each filter.
#pragma once

#include "ops/conv/problem.h"

namespace cliffless::convolution {

// Whether all values are whole numbers, or whole numbers of halves, quarters and so on to 1/256.
bool are_whole(const View& values);

// Whether a filter among a Correlation's weights is whole, or has one sign as a blur does, or has a
// tap that is zero in every input channel as a causal mask does.
bool promises_exact_results(const View& weight);

// With the cheapest of the algorithms that add up each output by itself.
void run_plainly(const Correlation& c);

}  // namespace cliffless::convolution
