#pragma once

#include <cstdint>

#include "ops/elementwise/problem.h"

namespace cliffless::elementwise {

// Applies one of the activations to a dense array. `to` may be `from`.
void activate(Function function, float* to, const float* from, int64_t count);

}  // namespace cliffless::elementwise
