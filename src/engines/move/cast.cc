#include "engines/move/cast.h"

#include "core/element.h"
#include "engines/move/copy.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

template <class To, class From>
HWY_NOINLINE void cast_array(To* to, const From* from, int64_t count) {
  // Before AVX-512, only 32-bit integers convert in vectors. Most int64 values are that small.
  if constexpr (std::is_same_v<From, int64_t> && std::is_floating_point_v<To>) {
    uint64_t high = 0;
    _Pragma("omp simd reduction(| : high)") for (int64_t i = 0; i < count; ++i) {
      high |= static_cast<uint64_t>(from[i]) + 0x80000000;
      to[i] = static_cast<To>(static_cast<int32_t>(from[i]));
    }
    if (high >> 32 == 0) return;
  }
  CLIFFLESS_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) to[i] = converted<To>(from[i]);
}

template <class Body>
void with_type_or_flag(DType dtype, const Body& body) {
  dtype == DType::kBool    ? body(Flag{})
  : dtype == DType::kInt8  ? body(int8_t{})
  : dtype == DType::kInt16 ? body(int16_t{})
                           : with_type(dtype, body);
}

}  // namespace

void cast_dense(const View& to, const View& from) {
  with_type_or_flag(to.dtype, [&]<class To>(To) {
    with_type_or_flag(from.dtype, [&]<class From>(From) {
      cast_array(to.as<To>(), from.as<From>(), to.elements());
    });
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

void cast(const View& to, const View& from) {
  if (!is_half(to.dtype) && !is_half(from.dtype)) return CLIFFLESS_DISPATCH(cast_dense, to, from);
  if (to.dtype == DType::kFloat32 || from.dtype == DType::kFloat32) return copy(to, from);
  // PyTorch too converts 16-bit floats by way of float32.
  alignas(64) float floats[4096];
  const Split pieces{to.elements(), std::ssize(floats)};
  for (int64_t i = 0; i < pieces.pieces(); ++i) {
    const auto [first, count] = pieces[i];
    const View between = View::contiguous(floats, DType::kFloat32, {count});
    cast(between, View::contiguous(from.shifted(first).data, from.dtype, {count}));
    cast(View::contiguous(to.shifted(first).data, to.dtype, {count}), between);
  }
}

}  // namespace cliffless
#endif
