// The path of a call whose tensors are CUDA's. The adapter does not link to CUDA: it finds the
// current stream by name, and the core loads the driver.
#pragma once

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/DeviceGuard.h>
#include <dlfcn.h>

#include "gpu/cuda.h"
#include "serve.h"

namespace cliffless::adapter {

// A ROCm build calls its devices "cuda" too.
inline bool can_use_cuda(c10::Device device) {
  return is_cuda(device) && !at::detail::getCUDAHooks().hasROCM();
}

inline void* current_cuda_stream(c10::Device device) {
  if (!device.is_cuda()) return nullptr;  // the stand-in has one stream
  using Getter = int32_t (*)(int32_t, void**);
  static const auto get = reinterpret_cast<Getter>(dlsym(
      dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD), "aoti_torch_get_current_cuda_stream"));
  void* stream = nullptr;
  if (get == nullptr || get(device.index(), &stream) != 0)
    gpu::cuda::fail("this torch does not reveal its current stream");
  return stream;
}

template <class Hook, class Problem, class Result>
class CudaCall final : public Call {
 public:
  CudaCall(const Hook& hook, const Op<Problem>& op, c10::Device device, FunctionRef<Result()> stock)
      : hook_(hook), op_(op), device_(device), stock_(stock) {}

  Result serve() {
    Refusal reason = describe_call(hook_, op_, problem_, device_);
    if (reason == nullptr) reason = op_.algorithm(op_.cuda).refuse(problem_);
    if (reason == nullptr) reason = gpu::cuda::refusal(device_.index());
    if (reason != nullptr) {
      Selector::global().decline(op_, reason, [&] { run(kStock); });
    } else {
      Key key = op_.key(problem_);
      key.word(" device=", "cuda").word(" gpu=", gpu::cuda::device_name(device_.index()));
      const at::Context& context = at::globalContext();
      Selector::global().serve(op_, key, *this,
                               context.deterministicAlgorithms() || context.deterministicCuDNN());
    }
    return std::move(result_);
  }

 private:
  struct Scratch {
    void* operator()(int64_t bytes) const {
      View view = planned(bytes, DType::kUInt8);
      tensors.push_back(allocate(view));
      return view.data;
    }
    mutable std::vector<at::Tensor> tensors;
  };

  gpu::cuda::Stream& stream() {
    if (!stream_) stream_.emplace(device_.index(), current_cuda_stream(device_), scratch_);
    return *stream_;
  }

  Refusal refusal(int candidate) override {
    return candidate == kStock || candidate == op_.cuda ? nullptr : kWrongDevice.data();
  }
  // Nothing is known of stock, so both have one estimate, and stock goes first.
  double estimate(int /*candidate*/) override { return op_.algorithm(op_.cuda).estimate(problem_); }

  void run(int candidate) override {
    result_ = candidate == kStock ? stock_() : compute(Purpose::kResult);
  }
  // Stock leads until ours has passed its trial, so stock never has one.
  bool trial(int /*candidate*/) override {
    const Result other = compute(Purpose::kTrial);
    const OnDevice on_device(device_);
    const gpu::Hurry hurry(is_hurried(op_));
    return all_pairs(result_, other, [&](const View& a, const View& b) {
      if (!same_form(a, b)) return false;
      if (a.present()) stream().compare(a, b);
      return true;
    });
  }
  void rehearse(int /*candidate*/) override {}

  bool is_queued() override { return true; }
  bool may_measure() override {
    try {
      return !stream().is_capturing();
    } catch (const Unavailable&) {
      return false;
    }
  }
  void start_clock() override { stream().start_clock(); }
  std::unique_ptr<Receipt> stop_clock() override { return stream().stop_clock(); }

  Result compute(Purpose purpose) {
    const c10::DeviceGuard guard(device_);
    const OnDevice on_device(device_);
    stream();
    try {
      return run_algorithm<Result>(hook_, op_, op_.cuda, problem_, purpose);
    } catch (const c10::OutOfMemoryError&) {
      scratch_.tensors.clear();  // stock runs next, and may need it
      gpu::cuda::out_of_memory("PyTorch's allocator refused a buffer");
    }
  }

  const Hook& hook_;
  const Op<Problem>& op_;
  c10::Device device_;
  FunctionRef<Result()> stock_;
  Problem problem_;
  Result result_;
  Scratch scratch_;
  std::optional<gpu::cuda::Stream> stream_;
};

}  // namespace cliffless::adapter
