// NVIDIA's run-time compiler. Its functions throw std::runtime_error.
#pragma once

#include <filesystem>
#include <string>

namespace cliffless::gpu::nvrtc {

// Has the first use prefer the NVRTC that came with the torch whose libraries are in this folder.
void look_near(const std::filesystem::path& torch_libraries);

std::string version();
// Machine code for an architecture such as 90.
std::string compile(const std::string& source, int architecture);

}  // namespace cliffless::gpu::nvrtc
