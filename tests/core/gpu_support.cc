#include "gpu_support.h"

#include <gtest/gtest.h>

#include <set>

#include "core/platform.h"
#include "gpu/nvrtc.h"
#include "gpu/opencl.h"

namespace cliffless::test {

int64_t gpu_interval() {
  const std::string text = platform::environment("CLIFFLESS_TEST_GPU_EVERY");
  return text.empty() ? 1 : std::stoll(text);
}

void expect_nvrtc_compiles_what_ran() {
  static std::set<std::string> compiled;
  gpu::nvrtc::look_near(platform::environment("CLIFFLESS_TEST_TORCH_LIBRARIES"));
  for (const std::string& name : gpu::opencl::program_names()) {
    if (!compiled.insert(name).second) continue;
    // The kernels have no code for particular architectures, so each variant meets just one.
    const int architecture = compiled.size() % 2 == 0 ? 80 : 90;
    try {
      EXPECT_TRUE(gpu::nvrtc::compile(gpu::source_of(name), architecture).starts_with("\177ELF"));
    } catch (const std::exception& error) {
      ADD_FAILURE() << name << " for sm_" << architecture << ": " << error.what();
    }
  }
}

}  // namespace cliffless::test
