#include "engines/order/keys.h"

#include "core/element.h"
#include "core/layout.h"
#include "engines/move/cast.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET

void make_keys(int64_t* keys, const View& values, bool descending) {
  with_widened(values.dtype, [&]<class T>(T) HWY_ATTR {
    HWY_ALIGN T widened[1024];
    const Split pieces{values.elements(), std::ssize(widened)};
    const order::KeyOf<T> flip = descending ? -1 : 0;
    for (int64_t piece = 0; piece < pieces.pieces(); ++piece) {
      const Range range = pieces[piece];
      const View part =
          View::contiguous(values.shifted(range.first).data, values.dtype, {range.count});
      if (part.dtype != kDTypeOf<T>) cast(contiguous_like(part, widened, kDTypeOf<T>), part);
      const T* const from = part.dtype == kDTypeOf<T> ? part.as<T>() : widened;
      int64_t* const to = keys + range.first;
      const int64_t count = range.count;
      CLIFFLESS_SIMD_LOOP
      for (int64_t i = 0; i < count; ++i) to[i] = order::key_of(from[i], flip);
    }
  });
}

order::Spread spread_of_keys(const int64_t* keys, int64_t count) {
  int64_t least = INT64_MAX, most = INT64_MIN, varying = 0;
  _Pragma("omp simd reduction(min : least) reduction(max : most) reduction(| : varying)") for (
      int64_t i = 0; i < count; ++i) {
    least = keys[i] < least ? keys[i] : least;
    most = keys[i] > most ? keys[i] : most;
    varying |= keys[i] ^ keys[0];
  }
  return {least, most, static_cast<uint64_t>(varying)};
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::order {

void keys_of(int64_t* keys, const View& values, bool descending) {
  CLIFFLESS_DISPATCH(make_keys, keys, values, descending);
}

Spread Spread::of(const int64_t* keys, int64_t count) {
  return CLIFFLESS_DISPATCH(spread_of_keys, keys, count);
}

}  // namespace cliffless::order
#endif
