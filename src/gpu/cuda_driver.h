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

  int (*init)(unsigned flags);
  int (*error_name)(int status, const char** name);
  int (*device_count)(int* count);
  int (*device_at)(int* device, int ordinal);
  int (*device_name)(char* name, int size, int device);
  int (*device_attribute)(int* value, int attribute, int device);
  int (*retain_primary_context)(Handle* context, int device);
  int (*push_context)(Handle context);
  int (*pop_context)(Handle* context);
  int (*exchange_capture_mode)(int* mode);
  int (*is_capturing)(Handle stream, int* status);
  int (*load_module)(Handle* module, const void* image);
  int (*get_function)(Handle* function, Handle module, const char* name);
  int (*launch)(Handle function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                Handle stream, void** parameters, void** extra);
  int (*allocate_host)(void** memory, size_t bytes, unsigned flags);
  int (*copy_to_host)(void* to, uint64_t from, size_t bytes, Handle stream);
  int (*synchronize_stream)(Handle stream);
  int (*create_event)(Handle* event, unsigned flags);
  int (*destroy_event)(Handle event);
  int (*record_event)(Handle event, Handle stream);
  int (*query_event)(Handle event);
  int (*elapsed_milliseconds)(float* time, Handle start, Handle end);

 private:
  Driver();
  std::string text_of(int status) const;
};

}  // namespace cliffless::gpu::cuda
