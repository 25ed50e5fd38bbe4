// The two kinds of loop that make a map::Kernel of a lambda. Its arguments are the operands, and
// then the parameters.
#include "simd/per_target.h"
#if defined(CLIFFLESS_ENGINES_MAP_LOOPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef CLIFFLESS_ENGINES_MAP_LOOPS_INL_H_
#undef CLIFFLESS_ENGINES_MAP_LOOPS_INL_H_
#else
#define CLIFFLESS_ENGINES_MAP_LOOPS_INL_H_
#endif

#include <utility>

#include "engines/map/map.h"
#include "engines/move/cast.h"

CLIFFLESS_BEGIN_TARGET

template <class T, class Body, class Operands, class Parameters>
struct Loops;

template <class T, class Body, size_t... kOperand, size_t... kParameter>
struct Loops<T, Body, std::index_sequence<kOperand...>, std::index_sequence<kParameter...>> {
  // For a lambda on vectors.
  static void vectors(void* results, const map::Operands& operands,
                      const map::Parameters& parameters, int64_t count) {
    const T* const from[] = {static_cast<const T*>(operands[kOperand])...};
    [[maybe_unused]] const Vec<T> constants[] = {splat(static_cast<T>(parameters[kParameter]))...,
                                                 zeros<T>()};
    const auto at = [&](int64_t i, auto lanes) CLIFFLESS_BODY {
      return Body()(lanes.load(from[kOperand] + i)..., constants[kParameter]...);
    };
    T* const to = static_cast<T*>(results);
    // Vectors that are computed side by side hide each other's latency.
    constexpr int kTogether = sizeof(T) == 4 ? 3 : 1;
    int64_t i = 0;
    for (; i + kTogether * kLanes<T> <= count; i += kTogether * kLanes<T>) {
      Vec<T> some[kTogether];
      CLIFFLESS_UNROLL
      for (int v = 0; v < kTogether; ++v) some[v] = at(i + v * kLanes<T>, Whole<T>());
      CLIFFLESS_UNROLL
      for (int v = 0; v < kTogether; ++v) store(some[v], to + i + v * kLanes<T>);
    }
    for (; i < count; i += kLanes<T>)
      Partial<T>(count - i).store(at(i, Partial<T>(count - i)), to + i);
  }

  // For a lambda on single values, which the compiler vectorises for integers of any width too.
  template <class Result>
  static void values(void* results, const map::Operands& operands,
                     const map::Parameters& parameters, int64_t count) {
    [&](auto... constants) CLIFFLESS_BODY {
      [&](Result* to, const auto*... from) CLIFFLESS_BODY {
        CLIFFLESS_SIMD_LOOP
        for (int64_t i = 0; i < count; ++i)
          to[i] = static_cast<Result>(Body()(from[i]..., constants...));
      }(static_cast<Result*>(results), static_cast<const T*>(operands[kOperand])...);
    }(converted<T>(parameters[kParameter])...);
  }
};

template <class T, class Body, size_t kOperands, size_t kParameters>
using LoopsOf =
    Loops<T, Body, std::make_index_sequence<kOperands>, std::make_index_sequence<kParameters>>;

CLIFFLESS_END_TARGET

#endif
