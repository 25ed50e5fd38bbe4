# The SIMD targets: AVX-512, AVX2 and SSSE3, or NEON. Kernels keep vectors in arrays, which rules
# out SVE.
if(CLIFFLESS_ONLY_TARGET)
  target_compile_definitions(cliffless PRIVATE HWY_COMPILE_ONLY_STATIC
                             HWY_BASELINE_TARGETS=HWY_${CLIFFLESS_ONLY_TARGET})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(targets "HWY_AVX3|HWY_AVX2")
  if(CLIFFLESS_NATIVE)
    include(CheckCXXSourceRuns)
    check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512vl\"); }"
                          CLIFFLESS_HAS_AVX512)
    set(targets $<IF:$<BOOL:${CLIFFLESS_HAS_AVX512}>,HWY_AVX3,HWY_AVX2>)
  endif()
  target_compile_definitions(cliffless PRIVATE HWY_BASELINE_TARGETS=HWY_SSSE3
                             "HWY_DISABLED_TARGETS=(~(${targets}|HWY_SSSE3))")
else()
  target_compile_definitions(cliffless PRIVATE HWY_BASELINE_TARGETS=HWY_NEON
                             "HWY_DISABLED_TARGETS=(~HWY_NEON)")
  # On Arm, GCC moves loads up before it allocates registers, and a tile of 24 sums then spills.
  target_compile_options(cliffless PRIVATE ${cliffless_arm_options}
                         $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
