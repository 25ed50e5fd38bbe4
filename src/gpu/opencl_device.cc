#include "gpu/opencl_device.h"

#include <algorithm>

#include "core/log.h"
#include "core/platform.h"
#include "gpu/opencl.h"

namespace cliffless::gpu::opencl {
namespace {

constexpr cl_ulong kLeastLocalBytes = 32 << 10;  // OpenCL 1.2's promise, which kernels rely on

const Api& api() {
  Device::health().claim();
  static const Api functions{Library(
      {"libOpenCL.so.1", "libOpenCL.so", "/System/Library/Frameworks/OpenCL.framework/OpenCL"})};
  return functions;
}

template <class T>
T info(cl_device_id id, cl_device_info what) {
  T value{};
  api().clGetDeviceInfo(id, what, sizeof value, &value, nullptr);
  return value;
}

Description describe(cl_device_id id) {
  const auto name = info<std::array<char, 512>>(id, CL_DEVICE_NAME);
  const bool fits = info<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= kGroup &&
                    info<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE) >= kLeastLocalBytes;
  return {id,
          name.data(),
          (info<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
          info<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
          {info<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0},
          !fits ? "it lacks groups of 256 threads, or 32 KiB of local memory"
          : info<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) == 0 ? "it has no compiler"
                                                                 : nullptr};
}

std::vector<Description> all_devices() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint count = 0;
  if (api().clGetPlatformIDs(platforms.size(), platforms.data(), &count) != CL_SUCCESS) count = 0;
  std::vector<Description> devices;
  for (size_t i = 0; i < std::min<size_t>(count, platforms.size()); ++i) {
    std::array<cl_device_id, 32> ids{};
    api().clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, ids.size(), ids.data(), nullptr);
    for (cl_device_id id : ids) {
      if (id != nullptr) devices.push_back(describe(id));
    }
  }
  if (devices.empty()) throw std::runtime_error("no OpenCL driver reports a device");
  return devices;
}

std::string named_device() { return platform::environment("CLIFFLESS_OPENCL_DEVICE"); }

// GPUs come first, and among those the ones that need no transfers.
const Description& choose(const std::vector<Description>& devices) {
  const std::string named = named_device();
  const auto merit = [&](const Description& d) {
    if (d.unfit != nullptr || d.name.find(named) == std::string::npos) return 0;
    return !d.is_gpu ? 1 : d.shares_memory ? 3 : 2;
  };
  const Description& best = *std::ranges::max_element(devices, {}, merit);
  if (merit(best) > 0) return best;
  throw std::runtime_error(named.empty() ? best.name + ": " + best.unfit
                                         : "CLIFFLESS_OPENCL_DEVICE is '" + named +
                                               "', which is part of no usable device's name");
}

Programs::Binary build(const Device& device, const std::string& name) {
  const std::string source = source_of(name);
  const char* text = source.c_str();
  cl_device_id id = device.description.id;
  cl_int status = CL_SUCCESS;
  cl_program program = api().clCreateProgramWithSource(device.context, 1, &text, nullptr, &status);
  const char* options = "-cl-std=CL1.2 -w";
  if (status == CL_SUCCESS)
    status = api().clBuildProgram(program, 1, &id, options, nullptr, nullptr);
  if (status == CL_SUCCESS) return {program, [](void*) {}};
  size_t size = 0;
  api().clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size + 1, '\0');
  api().clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  throw std::runtime_error("status " + std::to_string(status) + ", " +
                           log.substr(0, log.find_first_of(std::string_view("\n\0", 2))));
}

}  // namespace

Health& Device::health() {
  static auto* const health = new Health("OpenCL");
  return *health;
}

void Device::check(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  const std::string why = std::string(doing) + " gave status " + std::to_string(status);
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
      status == CL_INVALID_BUFFER_SIZE) {
    health().out_of_memory(why);
  }
  health().fail(why);
}

Device::Device(const Api& functions, Description chosen)
    : api(functions),
      description(std::move(chosen)),
      key_name(as_word(description.name)),
      wanted(description.is_gpu || !named_device().empty()),
      programs(health(), [this](const std::string& name) { return build(*this, name); }) {
  cl_int status = CL_SUCCESS;
  context = api.clCreateContext(nullptr, 1, &description.id, nullptr, nullptr, &status);
  check(status, "opening the device");
  commands = api.clCreateCommandQueue(context, description.id, 0, &status);
  check(status, "opening a queue");
}

Device* Device::get() {
  static Device* const device = []() -> Device* {
    try {
      return new Device(opencl::api(), choose(all_devices()));
    } catch (const std::exception& error) {
      health().give_up(error.what());
      return nullptr;
    }
  }();
  return device;
}

cl_kernel Device::kernel(const Program& program, const char* name) {
  cl_kernel& found = kernels[program.name() + ' ' + name];
  if (found == nullptr) {
    cl_int status = CL_SUCCESS;
    found =
        api.clCreateKernel(static_cast<cl_program>(programs.get(program.name())), name, &status);
    check(status, "creating a kernel");
  }
  return found;
}

Refusal refusal() {
  Health& health = Device::health();
  if (health.refusal() == nullptr) {
    health.claim();
    Device::get();
  }
  return health.refusal();
}

Refusal refusal_unless_forced() {
  if (const Refusal reason = refusal()) return reason;
  const Device* device = Device::get();
  if (device->wanted) return nullptr;
  static std::once_flag warned;
  std::call_once(warned, [&] {
    warn("OpenCL has no GPU here, only " + device->description.name + ", so it is not used");
  });
  return "the OpenCL device is no GPU";
}

std::vector<std::string> describe_devices() {
  std::vector<std::string> lines;
  try {
    const std::vector<Description> devices = all_devices();
    for (const Description& d : devices) {
      lines.push_back(d.name + (d.is_gpu ? " (GPU, " : " (no GPU, ") +
                      (d.shares_memory ? "shared memory)" : "its own memory)") +
                      (d.unfit != nullptr ? std::string(": not used, since ") + d.unfit : ""));
    }
    const Description& chosen = choose(devices);
    lines[&chosen - devices.data()] +=
        chosen.is_gpu || !named_device().empty() ? ": used with --gpu" : ": used only when forced";
  } catch (const std::exception& error) {
    lines.push_back(std::string("not used: ") + error.what());
  }
  return lines;
}

}  // namespace cliffless::gpu::opencl
