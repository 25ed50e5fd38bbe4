// The functions of the ops `copy` and `elementwise`.
#include <cmath>

#include "core/layout.h"
#include "ops/elementwise/function-inl.h"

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

enum class Rounding { kFmod, kRemainder, kFloorDivide };

// Makes the result of a quotient that was rounded towards zero, and its rest.
template <Rounding kRounding, class T>
HWY_INLINE T divided(T quotient, T rest, T divisor) {
  const bool crosses = (rest != 0) & ((rest < 0) != (divisor < 0));
  if constexpr (kRounding == Rounding::kFloorDivide) return crosses ? quotient - 1 : quotient;
  return kRounding == Rounding::kRemainder && crosses ? rest + divisor : rest;
}

template <Rounding kRounding, class T>
HWY_INLINE T divide_any(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return divided<kRounding, T>(a / b, a % b, b);
  } else {
    if (kRounding == Rounding::kFloorDivide && b == 0) return a / b;
    const T rest = std::fmod(a, b);
    return divided<kRounding>(std::copysign(std::rint((a - rest) / b), a / b), rest, b);
  }
}

// Whether the quotient's whole part is exact in the floats that divide_near() works in.
template <class T>
HWY_INLINE bool is_near(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return (a == static_cast<int32_t>(a)) & (b == static_cast<int32_t>(b));
  } else {
    const bool has_small_quotient = std::fabs(a) < std::fabs(b) * T{0x1p22};
    const bool has_small_divisor = std::fabs(b) < T{0x1p100};
    return has_small_quotient & has_small_divisor;
  }
}

template <Rounding kRounding, class T>
HWY_INLINE T divide_near(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    const auto whole = static_cast<int32_t>(a), divisor = static_cast<int32_t>(b);
    const auto quotient = static_cast<int32_t>(static_cast<double>(whole) / divisor);
    return static_cast<T>(divided<kRounding>(quotient, whole - quotient * divisor, divisor));
  } else {
    // The quotient may be rounded up to a whole number, which leaves a rest of the wrong sign.
    const T ratio = a / b, divisor = std::fabs(b);
    const auto quotient = static_cast<T>(static_cast<int32_t>(std::fabs(ratio)));
    const T rest = std::fma(-quotient, divisor, std::fabs(a));
    return divided<kRounding>(std::copysign(rest < 0 ? quotient - 1 : quotient, ratio),
                              std::copysign(rest < 0 ? rest + divisor : rest, a), b);
  }
}

template <Rounding kRounding, class T>
void division_kernel(void* results, const map::Operands& operands,
                     const map::Parameters& /*unused*/, int64_t count) {
  const T *a = static_cast<const T*>(operands[0]), *b = static_cast<const T*>(operands[1]);
  T* const to = static_cast<T*>(results);
  hwy::MakeUnsigned<T> far = 0;
  _Pragma("omp simd reduction(| : far)") for (int64_t i = 0; i < count; ++i) far |=
      is_near(a[i], b[i]) ? 0 : 1;
  for (int64_t i = 0; far != 0 && i < count; ++i) to[i] = divide_any<kRounding>(a[i], b[i]);
  if (far != 0) return;
  CLIFFLESS_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) to[i] = divide_near<kRounding>(a[i], b[i]);
}

template <Rounding kRounding>
constexpr Function division(const char* name) {
  Function function{name, 2, 1, [](const Exact* x, const map::Parameters&, bool whole) HWY_ATTR {
                      if (whole)
                        return Exact(divide_any<kRounding>(x[0].as<int64_t>(), x[1].as<int64_t>()));
                      return Exact(divide_any<kRounding>(x[0].as<Precise>(), x[1].as<Precise>()));
                    }};
  for_each_computable([&]<class T>(T) {
    function.kernels[static_cast<int>(kDTypeOf<T>)] = &division_kernel<kRounding, T>;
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
    with(&Function::serves, "",
         on_values<1>("square", 0.2,
                      [](auto a) CLIFFLESS_BODY { return wrapping(a) * wrapping(a); })),
    division<Rounding::kFmod>("fmod"),
    division<Rounding::kRemainder>("remainder"),
    division<Rounding::kFloorDivide>("floor_divide"),
    part_of("clamp", on_vectors<1, 2>(
                         "clamp", 0.2,
                         [](auto a, auto low, auto high) CLIFFLESS_BODY {
                           const auto raised = hn::IfThenElse(a < low, low, a);
                           return hn::IfThenElse(raised > high, high, raised);
                         },
                         [](Precise a, Precise low, Precise high) {
                           return std::min(std::max(a, low), high);
                         })),
    on_values<1>("isfinite", 0.2,
                 [](auto a) CLIFFLESS_BODY {
                   if constexpr (std::is_integral_v<decltype(a)>)
                     return true;
                   else
                     return std::fabs(a) < INFINITY;
                 }),
    on_vectors<2>(
        "fmax", 0.2,
        [](auto a, auto b)
            CLIFFLESS_BODY { return hn::IfThenElse(hn::Or(b > a, hn::IsNaN(a)), b, a); },
        [](Precise a, Precise b) { return std::fmax(a, b); }),
    on_vectors<2>(
        "fmin", 0.2,
        [](auto a, auto b)
            CLIFFLESS_BODY { return hn::IfThenElse(hn::Or(b < a, hn::IsNaN(a)), b, a); },
        [](Precise a, Precise b) { return std::fmin(a, b); }),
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
