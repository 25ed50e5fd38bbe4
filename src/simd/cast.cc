#include "simd/cast.h"

#include "simd/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/cast.cc"
#include <hwy/foreach_target.h>

#include "simd/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {
namespace {

template <class To, class From>
HWY_NOINLINE void cast_array(To* to, const From* from, int64_t count) {
  CLIFFLESS_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) to[i] = converted<To>(from[i]);
}

template <class Body>
void with_type_or_flag(DType dtype, const Body& body) {
  dtype == DType::kBool ? body(Flag{}) : with_type(dtype, body);
}

}  // namespace

void cast_dense(const View& to, const View& from) {
  with_type_or_flag(to.dtype, [&]<class To>(To) {
    with_type_or_flag(from.dtype, [&]<class From>(From) {
      cast_array(to.as<To>(), from.as<From>(), to.elements());
    });
  });
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cliffless {

HWY_EXPORT(cast_dense);

bool can_cast(DType to, DType from) {
  const auto plain = [](DType dtype) { return is_computable(dtype) || dtype == DType::kBool; };
  const auto half = [](DType dtype) { return is_float(dtype) && size_of(dtype) == 2; };
  return to == from || (plain(to) && plain(from)) || (half(to) && from == DType::kFloat32) ||
         (half(from) && to == DType::kFloat32);
}

void cast(const View& to, const View& from) {
  if (size_of(to.dtype) == 2 || size_of(from.dtype) == 2) return copy(to, from);
  CLIFFLESS_DISPATCH(cast_dense, to, from);
}

}  // namespace cliffless
#endif
