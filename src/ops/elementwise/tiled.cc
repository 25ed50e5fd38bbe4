// Every function is one loop over dense arrays, which Stage makes of any layout and dtype.
#include <algorithm>

#include "core/parallel.h"
#include "ops/elementwise/activation.h"
#include "ops/elementwise/problem.h"
#include "simd/cast.h"
#include "simd/machine.h"
#include "simd/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/elementwise/tiled.cc"
#include <hwy/foreach_target.h>

#include "simd/vec-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cliffless::HWY_NAMESPACE {
namespace {

template <class Result, class T, class Body>
HWY_INLINE void map(void* result, const T* a, const T* b, int64_t count, const Body& body) {
  auto* to = static_cast<Result*>(result);
  CLIFFLESS_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Result>(body(a[i], b[i]));
}

template <class T>
HWY_INLINE T with_sign_of_divisor(T rest, T divisor) {
  return ((rest != 0) & ((rest < 0) != (divisor < 0))) ? rest + divisor : rest;
}

// Exact while the quotient is a whole number in T. It may be rounded up to the next one, which
// leaves a rest of the wrong sign.
template <class T>
HWY_INLINE T fmod_of_near(T a, T b) {
  const T size = std::fabs(a), divisor = std::fabs(b);
  const T rest = std::fma(-static_cast<T>(static_cast<int32_t>(size / divisor)), divisor, size);
  return std::copysign(rest < 0 ? rest + divisor : rest, a);
}

template <class T>
HWY_NOINLINE void modulo(void* to, const T* a, const T* b, int64_t count, bool floored) {
  if constexpr (std::is_integral_v<T>) {
    // The divisor is one positive number, and float64 divides 32 bits exactly.
    const auto divisor = static_cast<int32_t>(b[0]), lift = floored ? divisor : 0;
    map<T>(to, a, b, count, [&](T x, T) CLIFFLESS_BODY {
      const auto whole = static_cast<int32_t>(x);
      const int32_t rest =
          whole - static_cast<int32_t>(static_cast<double>(whole) / divisor) * divisor;
      return rest < 0 ? rest + lift : rest;
    });
  } else {
    int far = 0;
    _Pragma("omp simd reduction(| : far)") for (int64_t i = 0; i < count; ++i) {
      const T divisor = std::fabs(b[i]);
      far |= ((std::fabs(a[i]) < divisor * T{0x1p22}) & (divisor < T{0x1p100})) ? 0 : 1;
    }
    if (far != 0) {
      for (int64_t i = 0; i < count; ++i) {
        const T rest = std::fmod(a[i], b[i]);
        static_cast<T*>(to)[i] = floored ? with_sign_of_divisor(rest, b[i]) : rest;
      }
    } else if (floored) {
      map<T>(to, a, b, count,
             [](T x, T y) CLIFFLESS_BODY { return with_sign_of_divisor(fmod_of_near(x, y), y); });
    } else {
      map<T>(to, a, b, count, [](T x, T y) CLIFFLESS_BODY { return fmod_of_near(x, y); });
    }
  }
}

template <class T>
HWY_NOINLINE void apply(const ElementwiseProblem& p, void* to, const T* a, const T* b,
                        const uint8_t* condition, int64_t count) {
  // Integers wrap around.
  using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                               std::type_identity<T>>::type;
  const auto alpha = static_cast<Wrapping>(converted<T>(p.alpha));
  switch (p.function) {
    case Function::kAdd:
      return map<T>(to, a, b, count,
                    [&](Wrapping x, Wrapping y) CLIFFLESS_BODY { return x + alpha * y; });
    case Function::kMultiply:
      return map<T>(to, a, b, count, [](Wrapping x, Wrapping y) CLIFFLESS_BODY { return x * y; });
    case Function::kDivide:
      if constexpr (std::is_floating_point_v<T>)
        map<T>(to, a, b, count, [](T x, T y) CLIFFLESS_BODY { return x / y; });
      return;
    case Function::kFmod:
    case Function::kRemainder:
      return modulo(to, a, b, count, p.function == Function::kRemainder);
    case Function::kEqual:
      return map<uint8_t>(to, a, b, count, [](T x, T y) CLIFFLESS_BODY { return x == y; });
    case Function::kNotEqual:
      return map<uint8_t>(to, a, b, count, [](T x, T y) CLIFFLESS_BODY { return x != y; });
    case Function::kLess:
      return map<uint8_t>(to, a, b, count, [](T x, T y) CLIFFLESS_BODY { return x < y; });
    case Function::kLessOrEqual:
      return map<uint8_t>(to, a, b, count, [](T x, T y) CLIFFLESS_BODY { return x <= y; });
    default:
      CLIFFLESS_SIMD_LOOP
      for (int64_t i = 0; i < count; ++i) {
        const T x = a[i], y = b[i];
        static_cast<T*>(to)[i] = condition[i] != 0 ? x : y;
      }
  }
}

}  // namespace

void apply_function(const ElementwiseProblem& p, void* to, const void* a, const void* b,
                    const void* condition, int64_t count) {
  if (elementwise::activates(p.function)) {
    return elementwise::activate(p.function, static_cast<float*>(to), static_cast<const float*>(a),
                                 count);
  }
  with_type(p.common, [&]<class T>(T) {
    apply(p, to, static_cast<const T*>(a), static_cast<const T*>(b),
          static_cast<const uint8_t*>(condition), count);
  });
}

}  // namespace cliffless::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cliffless {

HWY_EXPORT(apply_function);

namespace {

constexpr int64_t kTileBytes = 16 << 10;
// A plain copy needs no stage, so its tiles may fill L2's faster part.
constexpr int64_t kCopyTileBytes = 64 << 10;

double core_seconds(const ElementwiseProblem& p) {
  const bool divides = (p.function >= Function::kDivide && p.function <= Function::kRemainder) ||
                       elementwise::activates(p.function);
  return staging_seconds(p.output, p.a, p.common) + staging_seconds(p.output, p.b, p.common) +
         staging_seconds(p.output, p.condition, DType::kBool) + memory_seconds(bytes_of(p.output)) +
         real(p.output.elements()) * (divides ? 0.7 : 0.2) * kCycle;
}

void run_copy(const ElementwiseProblem& p, int workers) {
  const bool plain = p.a.dtype == p.common;
  const int64_t most =
      (plain ? kCopyTileBytes : kTileBytes) / std::max(size_of(p.common), size_of(p.a.dtype));
  const Tiling tiling({&p.output, &p.a}, most, plain ? 32 : 16);
  parallel(tiling.tiles(), workers, [&](Tasks& tasks) {
    Stage from(p.a.dtype, most), to(p.common, most);
    for (int64_t task = 0; tasks.next(task);) {
      const Tiling::Tile tile = tiling[task];
      const View output = tile.of(0), input = tile.of(1);
      if (plain) {
        copy(output, input);
        continue;
      }
      cast(View::contiguous(to.target(output), p.common, {tile.elements()}),
           View::contiguous(const_cast<void*>(from.fetch(input)), input.dtype, {tile.elements()}));
      to.put(output);
    }
  });
}

void run(const ElementwiseProblem& p) {
  const int workers = workers_for(core_seconds(p));
  if (p.function == Function::kCopy) return run_copy(p, workers);
  const int64_t most = kTileBytes / size_of(p.common);
  const Tiling tiling({&p.output, &p.a, &p.b, &p.condition}, most);
  parallel(tiling.tiles(), workers, [&](Tasks& tasks) {
    Stage result(p.output.dtype, most), a(p.common, most), b(p.common, most);
    Stage condition(DType::kBool, most);
    for (int64_t task = 0; tasks.next(task);) {
      const Tiling::Tile tile = tiling[task];
      const View output = tile.of(0);
      CLIFFLESS_DISPATCH(apply_function, p, result.target(output), a.fetch(tile.of(1)),
                         b.fetch(tile.of(2)), condition.fetch(tile.of(3)), tile.elements());
      result.put(output);
    }
  });
}

}  // namespace

Algorithm<ElementwiseProblem> elementwise::tiled() {
  return {"tiled", &accept_all<ElementwiseProblem>,
          [](const ElementwiseProblem& p) { return 1e-6 + threaded(core_seconds(p)); }, &run};
}

}  // namespace cliffless
#endif
