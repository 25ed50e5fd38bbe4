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

// For a tile of sums. each(body) calls body(sum, row, col, lanes) for all of its vectors.
template <class Each>
HWY_INLINE void finish_in_registers(const Epilogue& e, const Each& each) {
  using V = Vec<float>;
  const float *scale = e.scale.data, *shift = e.shift.data;
  if (scale != nullptr && shift != nullptr) {
    each([&](V& sum, int64_t, int64_t col, auto lanes) CLIFFLESS_BODY {
      sum = hn::MulAdd(sum, lanes.load(scale + col), lanes.load(shift + col));
    });
  } else if (scale != nullptr) {
    each([&](V& sum, int64_t, int64_t col, auto lanes)
             CLIFFLESS_BODY { sum = sum * lanes.load(scale + col); });
  } else if (shift != nullptr) {
    each([&](V& sum, int64_t, int64_t col, auto lanes)
             CLIFFLESS_BODY { sum = sum + lanes.load(shift + col); });
  }
  if (const Rows residual = e.residual; residual.data != nullptr) {
    each([&](V& sum, int64_t row, int64_t col, auto lanes) CLIFFLESS_BODY {
      sum = sum + lanes.load(residual.data + row * residual.pitch + col);
    });
  }
  // Comparisons let a NaN through, which Highway's Min and Max do not promise.
  if (e.low > -INFINITY) {
    const V low = splat(e.low);
    each([&](V& sum, auto...) CLIFFLESS_BODY { sum = hn::IfThenElse(sum < low, low, sum); });
  }
  if (e.high < INFINITY) {
    const V high = splat(e.high);
    each([&](V& sum, auto...) CLIFFLESS_BODY { sum = hn::IfThenElse(sum > high, high, sum); });
  }
}

CLIFFLESS_END_TARGET

#endif
