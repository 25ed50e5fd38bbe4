// What each of Highway's targets can do. Code asks this, and never which target it is on, so that
// a newer target loses nothing. A lower bit is a better target.
#pragma once

#include <hwy/targets.h>

#include <cstdint>

namespace cliffless {

struct Abilities {
  bool mask_registers, masked_loads, converts_float16;
  int vector_bytes, registers;
  bool may_dot_bfloat16 = false;  // some of its CPUs have an instruction for that
  bool has_vfmadd = false;
};

constexpr Abilities abilities_of(int64_t target) {
  if (!HWY_ARCH_X86) return {false, false, true, 16, 32, true};
  if (target <= HWY_AVX3) return {true, true, true, 64, 32, true, true};
  if (target <= HWY_AVX2) return {false, true, true, 32, 16, false, true};
  return {false, false, false, 16, 16};
}

// Features that came after Debian 12's 1.0.3 are used where they are present.
#if defined(HWY_MAJOR) && HWY_MAJOR * 100 + HWY_MINOR >= 102
#define CLIFFLESS_NEW_HIGHWAY 1
#else
#define CLIFFLESS_NEW_HIGHWAY 0
#endif

}  // namespace cliffless
