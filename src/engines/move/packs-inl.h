// One pack of a pixel's channels, in registers. See packs.h.
#include "simd/per_target.h"
#if defined(CLIFFLESS_ENGINES_MOVE_PACKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_ENGINES_MOVE_PACKS_INL_H_
#undef CLIFFLESS_ENGINES_MOVE_PACKS_INL_H_
#else
#define CLIFFLESS_ENGINES_MOVE_PACKS_INL_H_
#endif

#include "engines/move/packs.h"

CLIFFLESS_BEGIN_TARGET

template <class Element, int kChannels>
struct Pack {
  using T = Element;
  using D = hn::CappedTag<T, kChannels>;
  using V = hn::Vec<D>;
  static constexpr int kWidth = kChannels;
  static constexpr int kStep = hn::MaxLanes(D());
  static constexpr int kVectors = kWidth / kStep;

  static HWY_INLINE V spread(T value) { return hn::Set(D(), value); }
  static HWY_INLINE T total(V value) { return hn::GetLane(hn::SumOfLanes(D(), value)); }

  // Vector i of the result is make(i).
  template <class Make>
  static HWY_INLINE Pack of(const Make& make) {
    Pack pack;
    CLIFFLESS_UNROLL
    for (int i = 0; i < kVectors; ++i) pack.v[i] = make(i);
    return pack;
  }
  static HWY_INLINE Pack zero() {
    return of([](int) CLIFFLESS_BODY { return hn::Zero(D()); });
  }
  static HWY_INLINE Pack load(const T* from) {
    return of([&](int i) CLIFFLESS_BODY { return hn::LoadU(D(), from + i * kStep); });
  }

  HWY_INLINE void store(T* to) const {
    CLIFFLESS_UNROLL
    for (int i = 0; i < kVectors; ++i) hn::StoreU(v[i], D(), to + i * kStep);
  }
  HWY_INLINE Pack times(V weight) const {
    return of([&](int i) CLIFFLESS_BODY { return v[i] * weight; });
  }
  // This, plus `other` times `weight`.
  HWY_INLINE Pack plus(const Pack& other, V weight) const {
    return of([&](int i) CLIFFLESS_BODY { return hn::MulAdd(other.v[i], weight, v[i]); });
  }
  // A vector whose lanes add up to the dot product.
  HWY_INLINE V dot(const Pack& other) const {
    V sum = v[0] * other.v[0];
    CLIFFLESS_UNROLL
    for (int i = 1; i < kVectors; ++i) sum = hn::MulAdd(v[i], other.v[i], sum);
    return sum;
  }

  V v[kVectors];
};

// Returns choose.operator()<Pack<T, width>>(), which is usually a kernel's address.
template <class T, class Choose>
auto for_width(int width, const Choose& choose) {
  if (width == 1) return choose.template operator()<Pack<T, 1>>();
  if (width == 4) return choose.template operator()<Pack<T, 4>>();
  if (width == 8) return choose.template operator()<Pack<T, 8>>();
  return choose.template operator()<Pack<T, kWidestPack>>();
}

CLIFFLESS_END_TARGET

#endif
