# What differs by operating system. The adapter's CMake package includes this file too.
if(APPLE)
  set(cliffless_own_folder @loader_path)
  set(cliffless_core_options -D_REENTRANT) # for lgamma_r
  set(cliffless_unused_libraries LINKER:-dead_strip_dylibs)
  # Apple's compiler has OpenMP without a runtime. Torch brings one.
  set(cliffless_openmp_compile "SHELL:-Xpreprocessor -fopenmp")
  set(cliffless_openmp_link "")
  set(cliffless_openmp_stub libomp.tbd)
  set(cliffless_arm_options "")
  set(cliffless_package_manager Homebrew)
else()
  set(cliffless_own_folder "$ORIGIN")
  set(cliffless_core_options -fno-semantic-interposition)
  set(cliffless_unused_libraries LINKER:--as-needed)
  # GCC's OpenMP calls are left for torch's own runtime to answer.
  set(cliffless_openmp_compile -fopenmp)
  set(cliffless_openmp_link $<$<CXX_COMPILER_ID:Clang>:-fopenmp>)
  set(cliffless_openmp_stub "")
  # Highway's NEON functions carry this attribute, and implicit constructors could not inline them.
  # No cryptographic instruction is emitted.
  set(cliffless_arm_options -march=armv8-a+crypto)
  set(cliffless_package_manager Debian)
endif()
