// Kernels for CUDA tensors, on the host's stream and in the host's memory.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "gpu/queue.h"
#include "select/call.h"

namespace cliffless::gpu::cuda {

struct Device;

// The library that stands in for the driver and NVRTC in tests; empty otherwise.
const std::string& stand_in();

// Why no kernel can run on the device with this index. It loads the driver if it must.
Refusal refusal(int index);
// One word, for keys. It needs refusal() to be null.
const char* device_name(int index);
// Each gives the one warning, and throws Unavailable. After the first, all calls are refused.
[[noreturn]] void fail(const std::string& why);
[[noreturn]] void out_of_memory(const std::string& why);

// A line for each device, or one that says why there is none.
std::vector<std::string> describe_devices();

// One call's use of a stream. Nothing here waits for the device but read_count().
class Stream final : public Queue {
 public:
  // Its memory must not be reused before the work that is on the stream at the call's end.
  using Allocate = FunctionRef<void*(int64_t bytes)>;

  Stream(int index, void* handle, Allocate allocate);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  View scratch(DType dtype, int64_t count) override;
  void launch(const Program& program, const char* kernel, int64_t threads,
              std::initializer_list<Argument> arguments) override;
  int64_t read_count(const View& scratch) override;
  Dialect dialect() const override { return Dialect::kCuda; }

  // Whether its work is being recorded into a graph.
  bool is_capturing() const;

  // Times what is put on the stream between these two.
  void start_clock();
  std::unique_ptr<Receipt> stop_clock();
  // Between them too: the receipt says whether all pairs agreed.
  void compare(const View& a, const View& b);

 private:
  class Timing;

  Device& device_;
  void* handle_;
  Allocate allocate_;
  std::unique_ptr<Timing> timing_;
};

}  // namespace cliffless::gpu::cuda
