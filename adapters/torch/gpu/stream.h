// What a call needs of the GPU that its tensors are on, whether that is CUDA's or Metal's.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <span>
#include <vector>

#include "gpu/queue.h"
#include "select/call.h"
#include "tensors.h"

namespace cliffless::adapter {

// One call's use of the device's current stream. Its members throw Unavailable.
class GpuStream {
 public:
  using Results = std::span<const at::Tensor>;
  // Returns a referee that has the call's arguments on the CPU. It copies them all.
  using FindReferee = FunctionRef<std::function<std::optional<Terms>(int, int64_t)>()>;

  virtual ~GpuStream() = default;

  // Why no kernel can run. It loads the driver if it must, and the others need it to be null.
  virtual Refusal refusal() = 0;
  // Adds the device to a problem's key.
  virtual void describe(Key& key) = 0;
  virtual gpu::Queue& queue() = 0;
  // Gives the runtime's one warning.
  [[noreturn]] virtual void out_of_memory(const char* why) = 0;

  // These are as in Call.
  virtual bool may_measure() = 0;
  virtual void start_clock() = 0;
  virtual std::unique_ptr<Receipt> stop_clock() = 0;
  virtual Comparison compare(Results stock, Results ours, FindReferee referee) = 0;

  virtual void free_scratch() { scratch_.clear(); }

 protected:
  View new_scratch(DType dtype, int64_t count) {
    View view = planned(count, dtype);
    scratch_.push_back(allocate(view));
    return view;
  }

 private:
  std::vector<at::Tensor> scratch_;
};

bool can_use_cuda(c10::Device device);
std::unique_ptr<GpuStream> cuda_stream(c10::Device device);
std::unique_ptr<GpuStream> metal_stream(c10::Device device);

}  // namespace cliffless::adapter
