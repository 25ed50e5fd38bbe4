// Including this header, or any "-inl.h" one, compiles a source file once for each SIMD target:
//
//   CLIFFLESS_BEGIN_TARGET
//   void scale(float* values, int64_t count) { ... }    // one version for each target
//   CLIFFLESS_END_TARGET
//
//   #if HWY_ONCE
//   ... CLIFFLESS_DISPATCH(scale, values, count) ...    // calls the chosen target's version
//   #endif
//
// It has no include guard, since every pass needs that target's vec-inl.h.
#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__

// Highway's pragmas come last, since GCC 14 drops what follows them in a macro.
#define CLIFFLESS_BEGIN_TARGET         \
  namespace cliffless::HWY_NAMESPACE { \
  HWY_BEFORE_NAMESPACE();
#define CLIFFLESS_END_TARGET \
  }                          \
  HWY_AFTER_NAMESPACE();

#define CLIFFLESS_DISPATCH(kernel, ...)   \
  [] {                                    \
    HWY_EXPORT(kernel);                   \
    return +HWY_DYNAMIC_DISPATCH(kernel); \
  }()(__VA_ARGS__)

// Marks a lambda that is a loop body inside a kernel.
#define CLIFFLESS_BODY HWY_ATTR __attribute__((always_inline))
// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define CLIFFLESS_UNROLL _Pragma("GCC unroll 32")
// Marks a loop over dense arrays that the compiler must vectorise. An output may be an input.
#define CLIFFLESS_SIMD_LOOP _Pragma("omp simd")

#include <hwy/foreach_target.h>
#endif

#include "simd/vec-inl.h"
