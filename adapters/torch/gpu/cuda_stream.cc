// The adapter does not link to CUDA: it finds the current stream by name, and the core loads the
// driver. Nothing here waits for the device.
#include <ATen/detail/CUDAHooksInterface.h>
#include <dlfcn.h>

#include "gpu/cuda.h"
#include "gpu/stream.h"
#include "results.h"

namespace cliffless::adapter {
namespace {

void* current_cuda_stream(c10::Device device) {
  if (!device.is_cuda()) return nullptr;  // the stand-in has one stream
  using Getter = int32_t (*)(int32_t, void**);
  static const auto get = reinterpret_cast<Getter>(dlsym(
      dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD), "aoti_torch_get_current_cuda_stream"));
  void* stream = nullptr;
  if (get == nullptr || get(device.index(), &stream) != 0)
    gpu::cuda::fail("this torch does not reveal its current stream");
  return stream;
}

class CudaStream final : public GpuStream {
 public:
  explicit CudaStream(c10::Device device) : device_(device) {}

 private:
  Refusal refusal() override { return gpu::cuda::refusal(device_.index()); }
  void describe(Key& key) override {
    key.word(" device=", "cuda").word(" gpu=", gpu::cuda::device_name(device_.index()));
  }
  gpu::cuda::Stream& queue() override {
    if (!stream_) stream_.emplace(device_.index(), current_cuda_stream(device_), allocate_);
    return *stream_;
  }
  [[noreturn]] void out_of_memory(const char* why) override { gpu::cuda::out_of_memory(why); }

  bool may_measure() override {
    try {
      return !queue().is_capturing();
    } catch (const Unavailable&) {
      return false;
    }
  }
  void start_clock() override { queue().start_clock(); }
  std::unique_ptr<Receipt> stop_clock() override { return queue().stop_clock(); }

  // A kernel compares the values, and the receipt has its verdict.
  Comparison compare(Results stock, Results ours, FindReferee /*referee*/) override {
    for (size_t i = 0; i < ours.size(); ++i) {
      const View a = view_of_result(stock[i]), b = view_of_result(ours[i]);
      if (!same_form(a, b)) return {Comparison::Verdict::kUndecided, kNever};
      if (b.present() && b.elements() > 0) queue().compare(a, b);
    }
    return {};
  }

  c10::Device device_;
  const std::function<void*(int64_t)> allocate_ = [this](int64_t bytes) {
    return new_scratch(DType::kUInt8, bytes).data;
  };
  std::optional<gpu::cuda::Stream> stream_;
};

}  // namespace

// A ROCm build calls its devices "cuda" too.
bool can_use_cuda(c10::Device device) {
  return is_cuda(device) && !at::detail::getCUDAHooks().hasROCM();
}

std::unique_ptr<GpuStream> cuda_stream(c10::Device device) {
  return std::make_unique<CudaStream>(device);
}

}  // namespace cliffless::adapter
