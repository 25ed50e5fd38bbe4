// Loads and stores that convert between a tensor's dtype and the one that kernels compute in.
#include "simd/per_target.h"
#if defined(CLIFFLESS_SIMD_CONVERT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_SIMD_CONVERT_INL_H_
#undef CLIFFLESS_SIMD_CONVERT_INL_H_
#else
#define CLIFFLESS_SIMD_CONVERT_INL_H_
#endif

#include <cmath>
#include <cstring>
#include <type_traits>

#include "core/element.h"

CLIFFLESS_BEGIN_TARGET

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
template <class Stored>
using HalfTag =
    hn::Rebind<std::conditional_t<std::is_same_v<Stored, Float16>, hwy::float16_t, hwy::bfloat16_t>,
               Tag<float>>;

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

// Highway converts, except where it would be wrong: its emulation of float16 loses inf and NaN, and
// its old releases truncate to bfloat16.
template <class Stored>
HWY_INLINE Vec<float> widen_bits(hn::Vec<BitsTag<Stored>> bits) {
  if constexpr (std::is_same_v<Stored, uint8_t>) {
    return hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), bits));
  } else if constexpr (std::is_same_v<Stored, Bits16>) {
    return hn::BitCast(Tag<float>(), hn::PromoteTo(Tag<uint32_t>(), bits));
  } else {
    const Vec<float> value = hn::PromoteTo(Tag<float>(), hn::BitCast(HalfTag<Stored>(), bits));
    if constexpr (std::is_same_v<Stored, BFloat16> || kTarget.converts_float16) return value;
    return hn::IfThenElse(hn::Abs(value) >= splat(0x1p16F), hn::Or(value, splat(INFINITY)), value);
  }
}

template <class Stored>
HWY_INLINE hn::Vec<BitsTag<Stored>> narrow_bits(Vec<float> value) {
  const BitsTag<Stored> d;
  const auto bits = hn::BitCast(Tag<uint32_t>(), value);
  if constexpr (std::is_same_v<Stored, uint8_t>) {
    return hn::TruncateTo(d, hn::BitCast(Tag<uint32_t>(), value + splat(0x1p23F)));
  } else if constexpr (std::is_same_v<Stored, Bits16>) {
    return hn::DemoteTo(d, hn::BitCast(Tag<int32_t>(), value));
  } else if constexpr (std::is_same_v<Stored, BFloat16> && !CLIFFLESS_NEW_HIGHWAY) {
    const auto odd = hn::And(hn::ShiftRight<16>(bits), splat<uint32_t>(1));
    const auto rounded = hn::ShiftRight<16>(bits + splat<uint32_t>(0x7FFF) + odd);
    const auto result = hn::IfThenElse(hn::RebindMask(Tag<uint32_t>(), hn::IsNaN(value)),
                                       splat<uint32_t>(0x7FC0), rounded);
    return hn::DemoteTo(d, hn::BitCast(Tag<int32_t>(), result));
  } else if constexpr (kTarget.converts_float16 || CLIFFLESS_NEW_HIGHWAY) {
    return hn::BitCast(d, hn::DemoteTo(HalfTag<Stored>(), value));
  } else {
    uint16_t halves[kLanes<float>];
    float floats[kLanes<float>];
    store(value, floats);
    for (int i = 0; i < kLanes<float>; ++i) halves[i] = float_to_half(floats[i], DType::kFloat16);
    return hn::LoadU(d, halves);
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
    if constexpr (kTarget.mask_registers) {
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
    } else if constexpr (kTarget.mask_registers) {
      hn::BlendedStore(result, hn::FirstN(d, lanes.count()), d, bits);
    } else {
      Bits all[kLanes<float>];
      hn::StoreU(result, d, all);
      copy_few(bits, all, lanes.count());
    }
  }
}

CLIFFLESS_END_TARGET

#endif
