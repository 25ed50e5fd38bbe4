// The process-wide switches that the Python API and the adapter share.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace cliffless {

struct Settings {
  bool enabled = false;
  std::vector<std::string> exclude;  // ops left to stock, and algorithms that are not to run
  bool gpu = false;                  // whether OpenCL kernels are candidates for CPU tensors
  size_t pool_bytes = 0;             // the pool's cap while enabled

  // From CLIFFLESS_EXCLUDE, CLIFFLESS_GPU and CLIFFLESS_POOL. A bad value costs a warning and is
  // ignored.
  static const Settings& defaults();
};

Settings settings();
// Throws Error, and changes nothing, if a name is unknown.
void configure(const Settings& wanted);

struct OpInfo;
// Has one candidate serve the op, or kNoCandidate. Returns what was forced before.
int force(OpInfo& op, int candidate);

// Below this many elements, choosing would cost what the kernel of a cheap op could save, and its
// hook goes straight to stock. It drops while such a kernel is forced.
extern std::atomic<int64_t> least_elements;

// A size such as "0", "65536", "512M" or "1.5GiB". Throws Error.
size_t parse_size(const std::string& text);

// Settings::enabled and Settings::gpu, for the call path.
extern std::atomic<bool> is_enabled, uses_gpu;

// Opens the plan store for measurements made against `host`, the build of the stock kernels.
void open_plans(const std::string& host);

}  // namespace cliffless
