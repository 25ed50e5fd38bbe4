// The part of an Epilogue that is applied in registers.
#include "simd/per_target.h"

#if defined(CLIFFLESS_ENGINES_MULTIPLY_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_ENGINES_MULTIPLY_EPILOGUE_INL_H_
#undef CLIFFLESS_ENGINES_MULTIPLY_EPILOGUE_INL_H_
#else
#define CLIFFLESS_ENGINES_MULTIPLY_EPILOGUE_INL_H_
#endif

#include "engines/multiply/epilogue.h"

CLIFFLESS_BEGIN_TARGET

// For a tile of sums that starts at `row` and `col`. each(body) calls body(sum, r, c, lanes) for
// all of its vectors, with their places in the tile.
template <class Each>
HWY_INLINE void finish_in_registers(const Epilogue& e, int64_t row, int64_t col, const Each& each) {
  using V = Vec<float>;
  const float *scale = e.scale.data, *shift = e.shift.data;
  if (scale != nullptr && shift != nullptr) {
    each([&](V& sum, int64_t, int64_t c, auto lanes) CLIFFLESS_BODY {
      sum = hn::MulAdd(sum, lanes.load(scale + col + c), lanes.load(shift + col + c));
    });
  } else if (scale != nullptr) {
    each([&](V& sum, int64_t, int64_t c, auto lanes)
             CLIFFLESS_BODY { sum = sum * lanes.load(scale + col + c); });
  } else if (shift != nullptr) {
    each([&](V& sum, int64_t, int64_t c, auto lanes)
             CLIFFLESS_BODY { sum = sum + lanes.load(shift + col + c); });
  }
  if (e.residual.data != nullptr) {
    const Rows residual = e.residual.at(row, col);
    each([&](V& sum, int64_t r, int64_t c, auto lanes)
             CLIFFLESS_BODY { sum = sum + lanes.load(residual.data + r * residual.pitch + c); });
  }
  if (e.low > -INFINITY) {
    const V low = splat(e.low);
    each([&](V& sum, auto...) CLIFFLESS_BODY { sum = at_least(low, sum); });
  }
  if (e.high < INFINITY) {
    const V high = splat(e.high);
    each([&](V& sum, auto...) CLIFFLESS_BODY { sum = at_most(high, sum); });
  }
}

CLIFFLESS_END_TARGET

#endif
