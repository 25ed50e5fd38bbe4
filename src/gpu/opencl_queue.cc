// One call's buffers and launches.
#include <algorithm>

#include "core/platform.h"
#include "gpu/opencl.h"
#include "gpu/opencl_device.h"

namespace cliffless::gpu::opencl {
namespace {

using Access = Argument::Access;

// Drivers copy a buffer that does not start on a page. From this size on that costs more than
// mapping the rest of its pages.
constexpr int64_t kWholePagesFrom = 64 << 10;

std::atomic<bool> sharing{true};

Device& opened() { return *Device::get(); }

class Buffers final : public Queue {
 public:
  explicit Buffers(Device& device)
      : device_(device),
        api_(device.api),
        lock_(device.mutex),
        shared_(device.description.shares_memory && sharing) {}

  // Also after a failure, no kernel may outlast the tensors that it was given.
  ~Buffers() {
    if (!finished_) api_.clFinish(device_.commands);
    for (const Buffer& buffer : buffers_) api_.clReleaseMemObject(buffer.memory);
  }

  // The view's data is the buffer's handle.
  View scratch(DType dtype, int64_t count) override {
    return View::contiguous(create(CL_MEM_READ_WRITE, nullptr, count * size_of(dtype), false),
                            dtype, {count});
  }

  void launch(const Program& program, const char* name, int64_t threads,
              std::initializer_list<Argument> arguments) override {
    cl_kernel kernel = device_.kernel(program, name);
    cl_uint index = 0;
    const auto pass = [&](size_t size, const void* value) {
      Device::check(api_.clSetKernelArg(kernel, index++, size, value), "passing an argument");
    };
    for (Argument argument : arguments) {
      if (argument.access() != Access::kNone) {
        cl_mem memory = argument.view().present() ? bind(argument) : nullptr;
        pass(sizeof(cl_mem), static_cast<const void*>(&memory));
      }
      pass(argument.size(), argument.value());
    }
    const size_t all = round_up(threads, kGroup), group = kGroup;
    Device::check(api_.clEnqueueNDRangeKernel(device_.commands, kernel, 1, nullptr, &all, &group, 0,
                                              nullptr, nullptr),
                  "launching a kernel");
  }

  int64_t read_count(const View& scratch) override {
    int32_t count = 0;
    Device::check(api_.clEnqueueReadBuffer(device_.commands, static_cast<cl_mem>(scratch.data),
                                           CL_TRUE, 0, sizeof count, &count, 0, nullptr, nullptr),
                  "reading a count");
    return count;
  }

  Dialect dialect() const override { return Dialect::kOpenCl; }

  void finish() {
    for (const Buffer& b : buffers_) {
      if (!b.written) continue;
      cl_int status = CL_SUCCESS;
      if (shared_) {
        // Mapping is what makes the host's memory current. It copies nothing where that is shared.
        void* mapped = api_.clEnqueueMapBuffer(device_.commands, b.memory, CL_FALSE, CL_MAP_READ, 0,
                                               b.bytes, 0, nullptr, nullptr, &status);
        if (status == CL_SUCCESS)
          status =
              api_.clEnqueueUnmapMemObject(device_.commands, b.memory, mapped, 0, nullptr, nullptr);
      } else {
        status = api_.clEnqueueReadBuffer(device_.commands, b.memory, CL_FALSE, 0, b.bytes, b.host,
                                          0, nullptr, nullptr);
      }
      Device::check(status, "fetching a result");
    }
    Device::check(api_.clFinish(device_.commands), "running the kernels");
    finished_ = true;
  }

 private:
  struct Buffer {
    cl_mem memory;
    char* host;  // null for scratch
    int64_t bytes;
    bool written;
  };

  cl_mem create(cl_mem_flags flags, char* host, int64_t bytes, bool written) {
    const bool in_place = shared_ && host != nullptr;
    cl_int status = CL_SUCCESS;
    cl_mem memory =
        api_.clCreateBuffer(device_.context, flags | (in_place ? CL_MEM_USE_HOST_PTR : 0), bytes,
                            in_place ? host : nullptr, &status);
    Device::check(status, "allocating a buffer");
    buffers_.push_back({memory, host, bytes, written});
    return memory;
  }

  cl_mem bind(Argument& argument) {
    const View& view = argument.view();
    for (const Buffer& b : buffers_) {
      if (b.host == nullptr && b.memory == view.data) return b.memory;
    }
    const bool written = argument.access() != Access::kRead;
    const Range reach = reach_of(view);
    char* first = view.shifted(reach.first).as<char>();
    int64_t bytes = reach.count * size_of(view.dtype);
    if (shared_ && !written && bytes >= kWholePagesFrom) {
      const auto page = static_cast<int64_t>(platform::page_size());
      const int64_t before = reinterpret_cast<intptr_t>(first) % page;
      first -= before;
      bytes = round_up(before + bytes, page);
    }
    argument.set_offset(static_cast<int32_t>((view.as<char>() - first) / size_of(view.dtype)));
    for (const Buffer& b : buffers_) {
      if (b.host == first && b.bytes == bytes && b.written == written) return b.memory;
    }
    cl_mem memory = create(written ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY, first, bytes, written);
    // The gaps in a result come back with it, so they must hold what they held.
    if (!shared_ && (argument.access() != Access::kWrite || reach.count != view.elements())) {
      Device::check(api_.clEnqueueWriteBuffer(device_.commands, memory, CL_FALSE, 0, bytes, first,
                                              0, nullptr, nullptr),
                    "sending a tensor");
    }
    return memory;
  }

  Device& device_;
  const Api& api_;
  std::lock_guard<std::mutex> lock_;
  bool shared_;
  bool finished_ = false;
  std::vector<Buffer> buffers_;
};

}  // namespace

Features features() { return opened().description.features; }
const char* device_name() { return opened().key_name.c_str(); }

double estimate(double bytes, double operations) {
  const double bytes_per_second = opened().description.shares_memory ? 50e9 : 10e9;
  return 100e-6 + bytes / bytes_per_second + operations / 500e9;
}

void run(FunctionRef<void(Queue&)> work) {
  Buffers buffers(opened());
  work(buffers);
  buffers.finish();
}

std::vector<std::string> program_names() { return opened().programs.names(); }
void set_sharing(bool on) { sharing = on; }

}  // namespace cliffless::gpu::opencl
