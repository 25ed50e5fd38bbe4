#pragma once

#include "cliffless/view.h"

namespace cliffless {

// Relative L2. Loose enough for stock's least exact kernel; a real fault is off by far more.
double agreement_tolerance(DType dtype);

// Whether two results have one shape, dtype and layout.
bool same_form(const View& a, const View& b);

// Relative L2, over an evenly spread sample of at most `samples` values that are finite in both.
// It is infinite if the forms differ.
double relative_difference(const View& a, const View& b, int64_t samples);

// One form, and values that differ by rounding alone.
// It reads an evenly spread sample, since reading everything would cost more than most kernels.
// Non-finite values are passed over: some of stock's kernels spread them.
bool results_agree(const View& a, const View& b);

}  // namespace cliffless
