// The functions of the ops `copy` and `elementwise`.
#include <cmath>

#include "core/layout.h"
#include "ops/elementwise/function-inl.h"
#include "simd/math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// Integers wrap around.
template <class T>
HWY_INLINE auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

template <class T>
HWY_INLINE T with_sign_of_divisor(T rest, T divisor) {
  return ((rest != 0) & ((rest < 0) != (divisor < 0))) ? rest + divisor : rest;
}

// Exact while the quotient is a whole number in T. It may be rounded up to the next one, which
// leaves a rest of the wrong sign.
template <class T>
HWY_INLINE T fmod_of_near(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    // float64 divides 32 bits exactly.
    const auto whole = static_cast<int32_t>(a), divisor = static_cast<int32_t>(b);
    return static_cast<T>(whole -
                          static_cast<int32_t>(static_cast<double>(whole) / divisor) * divisor);
  } else {
    const T size = std::fabs(a), divisor = std::fabs(b);
    const T rest = std::fma(-static_cast<T>(static_cast<int32_t>(size / divisor)), divisor, size);
    return std::copysign(rest < 0 ? rest + divisor : rest, a);
  }
}

template <class T, bool kFloored>
void modulo_kernel(void* results, const map::Operands& operands, const map::Parameters& /*unused*/,
                   int64_t count) {
  const T *a = static_cast<const T*>(operands[0]), *b = static_cast<const T*>(operands[1]);
  T* const to = static_cast<T*>(results);
  const auto signed_as_asked = [](T rest, T divisor) CLIFFLESS_BODY {
    return kFloored ? with_sign_of_divisor(rest, divisor) : rest;
  };
  if constexpr (std::is_floating_point_v<T>) {
    int far = 0;
    _Pragma("omp simd reduction(| : far)") for (int64_t i = 0; i < count; ++i) {
      const T divisor = std::fabs(b[i]);
      far |= ((std::fabs(a[i]) < divisor * T{0x1p22}) & (divisor < T{0x1p100})) ? 0 : 1;
    }
    for (int64_t i = 0; far != 0 && i < count; ++i)
      to[i] = signed_as_asked(std::fmod(a[i], b[i]), b[i]);
    if (far != 0) return;
  }
  CLIFFLESS_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) to[i] = signed_as_asked(fmod_of_near(a[i], b[i]), b[i]);
}

template <bool kFloored>
constexpr Function modulo(const char* name) {
  Function function{name, 2, 0.7, [](const Exact* x, const map::Parameters&, bool) HWY_ATTR {
                      const Exact rest = std::fmod(x[0], x[1]);
                      return kFloored ? with_sign_of_divisor(rest, x[1]) : rest;
                    }};
  for_each_computable([&]<class T>(T) {
    if constexpr (!std::is_same_v<T, int64_t>)
      function.kernels[static_cast<int>(kDTypeOf<T>)] = &modulo_kernel<T, kFloored>;
  });
  function.refuse = [](const ElementwiseProblem& p) -> Refusal {
    const View& b = p.operands[1];
    const bool simple = b.dtype == p.common && fastest_dim(b) < 0 && read(b, 0) > 0;
    return is_float(p.common) || simple ? nullptr : "integers need one positive divisor";
  };
  return function;
}

template <class T>
void choice_kernel(void* results, const map::Operands& operands, const map::Parameters& /*unused*/,
                   int64_t count) {
  const T *a = static_cast<const T*>(operands[0]), *b = static_cast<const T*>(operands[1]);
  const auto* condition = static_cast<const uint8_t*>(operands[2]);
  CLIFFLESS_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) {
    const T x = a[i], y = b[i];
    static_cast<T*>(results)[i] = condition[i] != 0 ? x : y;
  }
}

constexpr Function choice() {
  Function function{
      "where",
      3,
      0.2,
      [](const Exact* x, const map::Parameters&, bool) { return x[2] != 0 ? x[0] : x[1]; },
      {},
      Function::Kind::kChoice,
      "where masked_fill"};
  for_each_computable(
      [&]<class T>(T) { function.kernels[static_cast<int>(kDTypeOf<T>)] = &choice_kernel<T>; });
  return function;
}

constexpr Function kArithmetic[] = {
    with(&Function::kind, Function::Kind::kSum,
         with(&Function::serves, "add sub",
              on_values<2, 1>("add", 0.2,
                              [](auto a, auto b, auto alpha) CLIFFLESS_BODY {
                                return wrapping(a) + wrapping(alpha) * wrapping(b);
                              }))),
    on_values<2>("mul", 0.2,
                 [](auto a, auto b) CLIFFLESS_BODY { return wrapping(a) * wrapping(b); }),
    on_vectors<2>(
        "div", 0.7, [](auto a, auto b) CLIFFLESS_BODY { return a / b; }, std::divides()),
    on_vectors(
        "log1p", 1.2,
        [](auto x) CLIFFLESS_BODY {
          const auto pole = constant(x, -1), inf = constant(x, INFINITY);
          const auto outside = hn::IfThenElse(x == pole, hn::Neg(inf),
                                              hn::IfThenElse(x == inf, inf, constant(x, NAN)));
          return hn::IfThenElse(hn::And(x > pole, x < inf), log1p_inside(x), outside);
        },
        [](Exact x) { return std::log1p(x); }),
    modulo<false>("fmod"),
    modulo<true>("remainder"),
    choice(),
    on_values<2>("eq", 0.2, std::equal_to()),
    on_values<2>("ne", 0.2, std::not_equal_to()),
    with(&Function::serves, "lt gt", on_values<2>("lt", 0.2, std::less())),
    with(&Function::serves, "le ge", on_values<2>("le", 0.2, std::less_equal())),
};

}  // namespace

std::span<const Function> arithmetic_rows() { return kArithmetic; }

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

std::span<const Function> elementwise::arithmetic() { return CLIFFLESS_DISPATCH(arithmetic_rows); }

std::span<const Function> elementwise::copies() {
  static constexpr Function kCopy{
      "copy", 1,
      0.2,    [](const Exact* x, const map::Parameters&, bool) { return x[0]; },
      {},     Function::Kind::kCopy};
  return {&kCopy, 1};
}

}  // namespace cliffless
#endif
