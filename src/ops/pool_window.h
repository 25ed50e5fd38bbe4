// The geometry that max and average pooling share.
#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless {

// 0 if the window is invalid along `axis`, or does not fit.
int64_t pooled_size(const PoolWindow& window, int axis, int64_t inputs, bool ceil_mode);

// The views have the same rank, from 3 to 5.
Refusal check_window(const PoolWindow& window, const View& input, const View& output);
void describe_window(const PoolWindow& window, const View& input, const View& output, Key& key);

}  // namespace cliffless
