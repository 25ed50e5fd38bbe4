#include "gpu/cuda_driver.h"

#include "core/platform.h"
#include "gpu/cuda.h"
#include "gpu/nvrtc.h"

namespace cliffless::gpu::cuda {

const std::string& stand_in() {
  static const std::string path = platform::environment("_CLIFFLESS_CUDA_STAND_IN");
  return path;
}

Driver::Driver() : library({stand_in().empty() ? "libcuda.so.1" : stand_in()}) {
  if (const int status = init(0)) throw std::runtime_error("the driver gave " + text_of(status));
}

const Driver& Driver::get() {
  health().claim();
  static const Driver driver;
  return driver;
}

Health& Driver::health() {
  static auto* const health = new Health("CUDA");
  return *health;
}

std::string Driver::text_of(int status) const {
  const char* name = nullptr;
  return error_name(status, &name) == 0 ? name : "status " + std::to_string(status);
}

void Driver::check(int status, const char* doing) const {
  if (status == 0) return;
  const std::string why = std::string(doing) + " gave " + text_of(status);
  if (status == kOutOfMemory) health().out_of_memory(why);
  health().fail(why);
}

std::string Driver::name_of(int device) const {
  char name[256] = {};
  device_name(name, sizeof name - 1, device);
  return name;
}

int Driver::architecture_of(int device) const {
  int major = 0, minor = 0;
  device_attribute(&major, kCapabilityMajor, device);
  device_attribute(&minor, kCapabilityMinor, device);
  return 10 * major + minor;
}

std::vector<std::string> describe_devices() {
  std::vector<std::string> lines;
  try {
    const Driver& driver = Driver::get();
    int count = 0, device = 0;
    driver.device_count(&count);
    for (int i = 0; i < count && driver.device_at(&device, i) == 0; ++i) {
      lines.push_back(driver.name_of(device) + " (sm_" +
                      std::to_string(driver.architecture_of(device)) + ")");
    }
    if (lines.empty()) throw std::runtime_error("the driver reports no device");
    lines.push_back("compiled by NVRTC " + nvrtc::version());
  } catch (const std::exception& error) {
    lines.push_back(std::string("not used: ") + error.what());
  }
  return lines;
}

}  // namespace cliffless::gpu::cuda
