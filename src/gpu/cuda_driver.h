// The part of CUDA's driver API that is used. NVIDIA's headers are no build dependency; the tests'
// simulated driver is compiled against them, which checks these declarations.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/runtime.h"

namespace cliffless::gpu::cuda {

struct Driver {
  using Handle = void*;
  static constexpr int kOutOfMemory = 2, kNotReady = 600;
  static constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
  static constexpr int kRelaxedCapture = 2;
  static constexpr unsigned kPortableAndMapped = 1 | 2;

  // Loads and starts it at the first call. Throws std::runtime_error.
  static const Driver& get();
  static Health& health();

  // Throws Unavailable unless it is 0.
  void check(int status, const char* doing) const;
  std::string name_of(int device) const;
  int architecture_of(int device) const;  // 90 for sm_90

  const Library library;
  int (*init)(unsigned flags) = library.find("cuInit");
  int (*error_name)(int status, const char** name) = library.find("cuGetErrorName");
  int (*device_count)(int* count) = library.find("cuDeviceGetCount");
  int (*device_at)(int* device, int ordinal) = library.find("cuDeviceGet");
  int (*device_name)(char* name, int size, int device) = library.find("cuDeviceGetName");
  int (*device_attribute)(int* value, int attribute,
                          int device) = library.find("cuDeviceGetAttribute");
  int (*retain_primary_context)(Handle* context,
                                int device) = library.find("cuDevicePrimaryCtxRetain");
  int (*push_context)(Handle context) = library.find("cuCtxPushCurrent_v2");
  int (*pop_context)(Handle* context) = library.find("cuCtxPopCurrent_v2");
  int (*exchange_capture_mode)(int* mode) = library.find("cuThreadExchangeStreamCaptureMode");
  int (*is_capturing)(Handle stream, int* status) = library.find("cuStreamIsCapturing");
  int (*load_module)(Handle* module, const void* image) = library.find("cuModuleLoadData");
  int (*get_function)(Handle* function, Handle module,
                      const char* name) = library.find("cuModuleGetFunction");
  int (*launch)(Handle function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                Handle stream, void** parameters, void** extra) = library.find("cuLaunchKernel");
  int (*allocate_host)(void** memory, size_t bytes,
                       unsigned flags) = library.find("cuMemHostAlloc");
  int (*copy_to_host)(void* to, uint64_t from, size_t bytes,
                      Handle stream) = library.find("cuMemcpyDtoHAsync_v2");
  int (*synchronize_stream)(Handle stream) = library.find("cuStreamSynchronize");
  int (*create_event)(Handle* event, unsigned flags) = library.find("cuEventCreate");
  int (*destroy_event)(Handle event) = library.find("cuEventDestroy_v2");
  int (*record_event)(Handle event, Handle stream) = library.find("cuEventRecord");
  int (*query_event)(Handle event) = library.find("cuEventQuery");
  // The second name is from before CUDA 12.8.
  int (*elapsed_milliseconds)(float* time, Handle start,
                              Handle end) = library.find("cuEventElapsedTime_v2",
                                                         "cuEventElapsedTime");

 private:
  Driver();
  std::string text_of(int status) const;
};

}  // namespace cliffless::gpu::cuda
