// The one OpenCL device that a process uses. Only src/gpu includes this.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "gpu/queue.h"
#include "gpu/runtime.h"

// clang-format off
#define CLIFFLESS_OPENCL_FUNCTIONS(F)                                                         \
  F(clGetPlatformIDs) F(clGetDeviceIDs) F(clGetDeviceInfo) F(clCreateContext)                 \
  F(clCreateCommandQueue) F(clCreateProgramWithSource) F(clBuildProgram)                      \
  F(clGetProgramBuildInfo) F(clCreateKernel) F(clSetKernelArg) F(clCreateBuffer)              \
  F(clReleaseMemObject) F(clEnqueueNDRangeKernel) F(clEnqueueWriteBuffer)                     \
  F(clEnqueueReadBuffer) F(clEnqueueMapBuffer) F(clEnqueueUnmapMemObject) F(clFinish)
// clang-format on

namespace cliffless::gpu::opencl {

struct Api {
  const Library library;
#define CLIFFLESS_DECLARE(name) decltype(&::name) name = library.find(#name);
  CLIFFLESS_OPENCL_FUNCTIONS(CLIFFLESS_DECLARE)
#undef CLIFFLESS_DECLARE
};

struct Description {
  cl_device_id id;
  std::string name;
  bool is_gpu;
  bool shares_memory;
  Features features;
  Refusal unfit;
};

struct Device {
  // Opens it at the first call. Null, after a warning, if there is none.
  static Device* get();
  static Health& health();
  // Throws Unavailable unless it is CL_SUCCESS.
  static void check(cl_int status, const char* doing);

  Device(const Api& functions, Description chosen);
  cl_kernel kernel(const Program& program, const char* name);

  const Api& api;
  Description description;
  std::string key_name;
  bool wanted;  // it is a GPU, or the user named it
  cl_context context = nullptr;
  cl_command_queue commands = nullptr;
  Programs programs;

  std::mutex mutex;  // held for a whole call, since a kernel's arguments are shared state
  std::map<std::string, cl_kernel> kernels;
};

}  // namespace cliffless::gpu::opencl
