// Counts the elements in bins of equal width.
#pragma once

#include "core/terms.h"
#include "ops/common.h"

namespace cliffless {

// A float x from `low` to `high` falls in bin (x - low) * bins / (high - low), in the arithmetic of
// compute_dtype(), or else in the last one. An integer is its own bin. Others are not counted.
struct HistogramProblem {
  View input;
  View output;  // one count for each bin, in any dtype
  double low = 0, high = 0;
};

namespace binning {

Refusal invalid(const HistogramProblem& problem);
void describe(const HistogramProblem& problem, Key& key);
Algorithm<HistogramProblem> tally();
Terms exact(const HistogramProblem& problem, int output, int64_t place);
void reference(const HistogramProblem& problem);

// The bin of a value, or `bins` if it has none.
template <class T>
__attribute__((always_inline)) inline int32_t bin_of(T x, T low, T high, int32_t bins) {
  if constexpr (std::is_integral_v<T>) {
    return ((x >= 0) & (x < bins)) ? static_cast<int32_t>(x) : bins;
  } else {
    const bool inside = (x >= low) & (x <= high);
    const auto bin =
        static_cast<int32_t>(((inside ? x : low) - low) * static_cast<T>(bins) / (high - low));
    return !inside ? bins : bin < bins ? bin : bins - 1;
  }
}

}  // namespace binning
}  // namespace cliffless
