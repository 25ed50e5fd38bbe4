// A simulated CUDA driver and NVRTC for the toy device. It is compiled against NVIDIA's headers.
// Kernels are compiled for the host, with toy_cuda_kernel.h, and run on the toy's queue.
//
// Its clock is simulated too: a launch costs TOY_CUDA microseconds, and one of the toy's own 100.
// TOY_GPU_FAULT is "compile", "launch", "memory" or "wrong".
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <atomic>
#include <cstring>
#include <memory>

#include "toy_compiler.h"

void toy_drain();
int64_t toy_launches();

extern "C" {
// For the tests to read and set.
int toy_cuda_syncs = 0, toy_cuda_events = 0, toy_cuda_capturing = 0;
}

struct CUevent_st {
  std::shared_ptr<std::atomic<double>> microseconds = std::make_shared<std::atomic<double>>(-1);
};
struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier)
  std::string source, library;
};

namespace {

thread_local int contexts = 0;
int64_t our_launches = 0;  // on the toy's thread

template <class T>
CUresult give(T* place, T value) {
  *place = value;
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult /*error*/, const char** name) { return give(name, "TOY_ERROR"); }
CUresult cuDeviceGetCount(int* count) { return give(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return give(device, ordinal); }
CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::strncpy(name, "Toy GPU", size);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute what, CUdevice /*device*/) {
  return give(value, what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? 8
                     : what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 6
                                                                            : -1);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return give(context, reinterpret_cast<CUcontext>(&our_launches));
}
CUresult cuCtxPushCurrent(CUcontext /*context*/) { return give(&contexts, contexts + 1); }
CUresult cuCtxPopCurrent(CUcontext* /*context*/) { return give(&contexts, contexts - 1); }

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}
CUresult cuStreamIsCapturing(CUstream /*stream*/, CUstreamCaptureStatus* status) {
  return give(status, toy_cuda_capturing != 0 ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                              : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (setting("TOY_GPU_FAULT") == "memory") return CUDA_ERROR_OUT_OF_MEMORY;
  return give(module, static_cast<CUmodule>(dlopen(static_cast<const char*>(image), RTLD_NOW)));
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = static_cast<CUfunction>(dlsym(module, (std::string("launch_") + name).c_str()));
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned y, unsigned z,
                        unsigned threads, unsigned height, unsigned depth, unsigned /*shared*/,
                        CUstream /*stream*/, void** parameters, void** /*extra*/) {
  if (contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (groups == 0 || threads != 256 || y * z * height * depth != 1 ||
      setting("TOY_GPU_FAULT") == "launch")
    return CUDA_ERROR_INVALID_VALUE;
  toy_enqueue([kernel = reinterpret_cast<Launcher>(function)(groups, parameters)] {
    kernel();
    ++our_launches;
  });
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  return (flags & CU_MEMHOSTALLOC_DEVICEMAP) != 0 ? give(memory, std::malloc(bytes))
                                                  : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream /*stream*/) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  toy_enqueue([=] { std::memcpy(to, reinterpret_cast<void*>(from), bytes); });
  return CUDA_SUCCESS;
}
CUresult cuStreamSynchronize(CUstream /*stream*/) {
  toy_drain();
  return give(&toy_cuda_syncs, toy_cuda_syncs + 1);
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) { return give(event, new CUevent_st); }
CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent event, CUstream /*stream*/) {
  toy_enqueue([time = event->microseconds] {
    *time =
        static_cast<double>(100 * toy_launches() + std::stoi(setting("TOY_CUDA")) * our_launches);
  });
  return give(&toy_cuda_events, toy_cuda_events + 1);
}
CUresult cuEventQuery(CUevent event) {
  if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return *event->microseconds < 0 ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return give(milliseconds, static_cast<float>((*end->microseconds - *start->microseconds) / 1e3));
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*headers*/, const char* const* /*texts*/,
                               const char* const* /*names*/) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int /*count*/, const char* const* options) {
  if (options[0] != std::string("--gpu-architecture=sm_86")) return NVRTC_ERROR_COMPILATION;
  program->library = compile_for_host(program->source, "toy_cuda_kernel.h");
  return program->library.empty() ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

constexpr char kLog[] = "the toy says no";
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram /*program*/, size_t* size) {
  *size = sizeof kLog;
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram /*program*/, char* log) {
  std::memcpy(log, kLog, sizeof kLog);
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  *size = program->library.size() + 1;
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  std::memcpy(image, program->library.c_str(), program->library.size() + 1);
  return NVRTC_SUCCESS;
}
