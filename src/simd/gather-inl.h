// Loads from a different address for each lane.
#include "simd/per_target.h"
#if defined(CLIFFLESS_SIMD_GATHER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_SIMD_GATHER_INL_H_
#undef CLIFFLESS_SIMD_GATHER_INL_H_
#else
#define CLIFFLESS_SIMD_GATHER_INL_H_
#endif

CLIFFLESS_BEGIN_TARGET

// One 32-bit element offset for each lane of a Vec<T>.
template <class T>
using IndexTag = hn::Rebind<int32_t, Tag<T>>;
template <class T>
using Index = hn::Vec<IndexTag<T>>;

// `whole` holds whole numbers within 2^22 of zero.
template <class T>
HWY_INLINE Index<T> to_index(Vec<T> whole) {
  if constexpr (sizeof(T) == 4) {
    // The sum has the number in its low bits. ConvertTo would add four steps to saturate.
    const Vec<T> magic = splat(0x1.8p23F);
    return hn::BitCast(IndexTag<T>(), whole + magic) - hn::BitCast(IndexTag<T>(), magic);
  } else {
    return hn::DemoteTo(IndexTag<T>(), whole);
  }
}

template <class T>
HWY_INLINE Index<T> splat_index(int64_t value) {
  return hn::Set(IndexTag<T>(), static_cast<int32_t>(value));
}

template <class T>
HWY_INLINE Vec<T> gather(const T* base, Index<T> index) {
  if constexpr (sizeof(T) == 4) {
    return hn::GatherIndex(Tag<T>(), base, index);
  } else {
    return hn::GatherIndex(Tag<T>(), base, hn::PromoteTo(Tag<int64_t>(), index));
  }
}

template <int kRun, class D>
HWY_INLINE hn::Vec<D> load_runs(D d, const hn::TFromD<D>* base, const int32_t* offsets) {
  if constexpr (hn::MaxLanes(D()) == kRun) {
    return hn::LoadU(d, base + *offsets);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_runs<kRun>(half, base, offsets + hn::MaxLanes(half) / kRun),
                       load_runs<kRun>(half, base, offsets));
  }
}

// Lane l of values[i] becomes base[offsets[l] + i]. One short load per lane and a few shuffles take
// the place of kRun gathers, each of which would load once per lane.
template <class T, int kRun>
HWY_INLINE void gather_runs(const T* base, const int32_t* offsets, Vec<T> (&values)[kRun]) {
  static_assert(kRun <= kLanes<T>);
  // In a loop over channels, the compiler would otherwise hoist every address and spill it.
  asm volatile("" : "+r"(offsets));
  CLIFFLESS_UNROLL
  for (int i = 0; i < kRun; ++i) {
    values[i] = load_runs<kRun>(Tag<T>(), base, offsets + i * (kLanes<T> / kRun));
  }
  deinterleave<T>(values);
}

CLIFFLESS_END_TARGET

#endif
