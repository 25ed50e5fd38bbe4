// The weight's gradient. Each algorithm reads a correlation's input and output, and writes its
// weight.
#pragma once

#include "ops/conv/algorithms.h"

namespace cliffless::convolution::weight {

Method direct();
Method gemm();
Method depthwise();
template <int kPoints>
Method winograd();

}  // namespace cliffless::convolution::weight
