// The GPU kernels take part in the kernel tests of the best SIMD target, on the same problems.
//
// CLIFFLESS_TEST_GPU_EVERY=N gives them only every Nth problem, and 0 none.
#pragma once

#include <cstdint>

namespace cliffless::test {

int64_t gpu_interval();

// Compiles for CUDA whatever has run through OpenCL since the last call.
void expect_nvrtc_compiles_what_ran();

}  // namespace cliffless::test
