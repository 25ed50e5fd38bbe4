// Loads and stores that convert between a tensor's dtype and the one that kernels compute in.
#if defined(CLIFFLESS_SIMD_CONVERT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_SIMD_CONVERT_INL_H_
#undef CLIFFLESS_SIMD_CONVERT_INL_H_
#else
#define CLIFFLESS_SIMD_CONVERT_INL_H_
#endif

#include <cstring>
#include <type_traits>

#include "core/element.h"
#include "simd/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {

// Storage types: the bits of a 16-bit float.
enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};
// Any 16 bits, which ride through a float unchanged. uint8_t converts whole numbers up to 255.
enum class Bits16 : uint16_t {};

template <class Stored>
using ComputeType = std::conditional_t<std::is_same_v<Stored, double>, double, float>;

template <class Stored>
inline constexpr DType kHalfDType =
    std::is_same_v<Stored, Float16> ? DType::kFloat16 : DType::kBFloat16;

template <class Stored>
HWY_INLINE ComputeType<Stored> widen(Stored value) {
  if constexpr (sizeof(Stored) == 2) {
    return half_to_float(static_cast<uint16_t>(value), kHalfDType<Stored>);
  } else {
    return value;
  }
}

template <class Stored>
HWY_INLINE Stored narrow(ComputeType<Stored> value) {
  if constexpr (sizeof(Stored) == 2) {
    return static_cast<Stored>(float_to_half(value, kHalfDType<Stored>));
  } else {
    return static_cast<Stored>(value);
  }
}

// One narrow element for each lane of a Vec<float>.
template <class Stored>
using BitsTag = hn::Rebind<hwy::UnsignedFromSize<sizeof(Stored)>, Tag<float>>;
using HalfTag = BitsTag<Float16>;

// Fewer than a vector's lanes, without the call that memcpy would be.
template <class Bits>
HWY_INLINE void copy_few(Bits* to, const Bits* from, int count) {
  CLIFFLESS_UNROLL
  for (int piece = kLanes<float> / 2; piece > 0; piece /= 2) {
    if ((count & piece) == 0) continue;
    std::memcpy(to, from, piece * sizeof(Bits));
    to += piece, from += piece;
  }
}

// Highway's own float16 emulation loses inf and NaN, and its bfloat16 conversion truncates.
inline constexpr bool kConvertsFloat16 = HWY_TARGET != HWY_SSSE3;

template <class Stored>
HWY_INLINE Vec<float> widen_bits(hn::Vec<BitsTag<Stored>> bits) {
  if constexpr (std::is_same_v<Stored, uint8_t>) {
    return hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), bits));
  } else if constexpr (std::is_same_v<Stored, Bits16>) {
    return hn::BitCast(Tag<float>(), hn::PromoteTo(Tag<uint32_t>(), bits));
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::PromoteTo(Tag<uint32_t>(), bits)));
  } else if constexpr (kConvertsFloat16) {
    return hn::PromoteTo(Tag<float>(), hn::BitCast(hn::Rebind<hwy::float16_t, HalfTag>(), bits));
  } else {
    uint16_t halves[kLanes<float>];
    float floats[kLanes<float>];
    hn::StoreU(bits, HalfTag(), halves);
    for (int i = 0; i < kLanes<float>; ++i) floats[i] = widen(Stored{halves[i]});
    return load(floats);
  }
}

template <class Stored>
HWY_INLINE hn::Vec<BitsTag<Stored>> narrow_bits(Vec<float> value) {
  if constexpr (std::is_same_v<Stored, uint8_t>) {
    return hn::U8FromU32(
        hn::And(hn::BitCast(Tag<uint32_t>(), value + splat(0x1p23F)), splat<uint32_t>(0xFF)));
  } else if constexpr (std::is_same_v<Stored, Bits16>) {
    return hn::DemoteTo(HalfTag(), hn::BitCast(Tag<int32_t>(), value));
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    const auto bits = hn::BitCast(Tag<uint32_t>(), value);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), splat<uint32_t>(1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, splat<uint32_t>(0x7FFF)), odd));
    const auto result = hn::IfThenElse(hn::RebindMask(Tag<uint32_t>(), hn::IsNaN(value)),
                                       splat<uint32_t>(0x7FC0), rounded);
    return hn::DemoteTo(HalfTag(), hn::BitCast(Tag<int32_t>(), result));
  } else if constexpr (kConvertsFloat16) {
    return hn::BitCast(HalfTag(), hn::DemoteTo(hn::Rebind<hwy::float16_t, HalfTag>(), value));
  } else {
    uint16_t halves[kLanes<float>];
    float floats[kLanes<float>];
    store(value, floats);
    for (int i = 0; i < kLanes<float>; ++i) {
      halves[i] = static_cast<uint16_t>(narrow<Stored>(floats[i]));
    }
    return hn::LoadU(HalfTag(), halves);
  }
}

// `lanes` is a Whole or a Partial.
template <class Lanes, class Stored>
HWY_INLINE Vec<ComputeType<Stored>> load_as(const Lanes& lanes, const Stored* from) {
  if constexpr (sizeof(Stored) >= 4) {
    return lanes.load(from);
  } else {
    const BitsTag<Stored> d;
    using Bits = hn::TFromD<decltype(d)>;
    const auto* bits = reinterpret_cast<const Bits*>(from);
    if (lanes.count() == kLanes<float>) return widen_bits<Stored>(hn::LoadU(d, bits));
    if constexpr (HWY_TARGET == HWY_AVX3) {
      return widen_bits<Stored>(hn::MaskedLoad(hn::FirstN(d, lanes.count()), d, bits));
    } else {
      Bits some[kLanes<float>] = {};
      copy_few(some, bits, lanes.count());
      return widen_bits<Stored>(hn::LoadU(d, some));
    }
  }
}

template <class Lanes, class Stored>
HWY_INLINE void store_as(const Lanes& lanes, Vec<ComputeType<Stored>> value, Stored* to) {
  if constexpr (sizeof(Stored) >= 4) {
    lanes.store(value, to);
  } else {
    const BitsTag<Stored> d;
    using Bits = hn::TFromD<decltype(d)>;
    auto* bits = reinterpret_cast<Bits*>(to);
    const auto result = narrow_bits<Stored>(value);
    if (lanes.count() == kLanes<float>) {
      hn::StoreU(result, d, bits);
    } else if constexpr (HWY_TARGET == HWY_AVX3) {
      hn::BlendedStore(result, hn::FirstN(d, lanes.count()), d, bits);
    } else {
      Bits all[kLanes<float>];
      hn::StoreU(result, d, all);
      copy_few(bits, all, lanes.count());
    }
  }
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
