// Turns a generator's words into the numbers of a distribution.
#pragma once

#include "ops/random/problem.h"

namespace cliffless::drawing {

// The arrays of a transform have room for a multiple of this many elements.
inline constexpr int64_t kRounding = 32;

// Of the values that transform() writes.
DType dtype_of_values(const RandomProblem& problem);

// `chances` have the compute dtype of the problem's. Normal numbers come in whole blocks or pairs.
void transform(const RandomProblem& problem, void* values, const uint32_t* words,
               const void* chances, int64_t count);

}  // namespace cliffless::drawing
