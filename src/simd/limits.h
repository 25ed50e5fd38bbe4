// What this machine can do at best, measured on all of the host's threads unless it says otherwise.
#pragma once

#include <cstdint>

#include "cliffless/view.h"
#include "simd/machine.h"

namespace cliffless {

// Floating-point operations a second, from registers, in the dtype that `dtype` is computed in.
double peak_flops(DType dtype);

// The time to read `bytes` that were read a moment ago, from whichever cache holds them.
double reading_seconds(int64_t bytes);

// On the calling thread alone, in a few milliseconds. It is rounded to steps of 1.4, so that one
// machine mostly gets one answer.
Pace measure_pace();

}  // namespace cliffless
