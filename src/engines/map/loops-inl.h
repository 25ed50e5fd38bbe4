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
    for_each_vector<T>(count, [&](int64_t i, auto lanes) CLIFFLESS_BODY {
      lanes.store(Body()(lanes.load(from[kOperand] + i)..., constants[kParameter]...),
                  static_cast<T*>(results) + i);
    });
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
