#pragma once

#include <vector>

#include "ops/resample/filter.h"
#include "simd/ahead.h"

namespace cliffless::resampling {

// Applies a filter along one dimension of a tile. Lanes run over whatever is contiguous in the
// others, so every weight is a broadcast, and an input that a sum does not name is never
// multiplied.
class Blend {
 public:
  Blend() = default;
  // For tensors of `dtype`. The tiles are in its compute dtype.
  Blend(const Filter& filter, DType dtype);

  // Along `dim`, `to` starts at output `first_output` and `from` at input `first_input`. `ahead`
  // takes a step for about every four vectors of `to`.
  void operator()(int dim, const View& to, int64_t first_output, const View& from,
                  int64_t first_input, Ahead& ahead) const;

  enum class Arithmetic {
    kPlain,
    // uint8: sums are exact, then rounded and clamped. Float32 holds them if the weights are
    // multiples of 2^-15; finer ones are split into two parts, which are summed apart.
    kRounded,
    kRoundedInParts,
  };

 private:
  const Filter* filter_ = nullptr;
  Arithmetic arithmetic_ = Arithmetic::kPlain;
  std::vector<float> narrow_;  // the weights, unless the dtype is float64
};

}  // namespace cliffless::resampling
