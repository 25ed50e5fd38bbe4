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
    watch_passes();
    Refusal reason = describe_call(hook_, op_, problem_, device_);
    if (reason == nullptr) reason = op_.algorithm(op_.cuda).refuse(problem_);
    if (reason == nullptr) reason = gpu::cuda::refusal(device_.index());
    if (reason != nullptr) {
      Selector::global().decline(op_, reason, [&] { run(kStock); });
    } else {
      Key key = op_.key(problem_);
      key.word(" device=", "cuda").word(" gpu=", gpu::cuda::device_name(device_.index()));
      if constexpr (requires { hook_.cuda_flags(key); }) hook_.cuda_flags(key);
      const at::Context& context = at::globalContext();
      Selector::global().serve(
          op_, key, *this,
          basis_for(context.deterministicAlgorithms() || context.deterministicCuDNN()));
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

  Pass pass() override { return current_pass(); }
  void run(int candidate) override {
    result_ = candidate == kStock ? stock_() : compute(problem_, Purpose::kResult);
  }

  // Stock serves until the contest is over, so only ours is ever rehearsed.
  void rehearse(int /*candidate*/) override {
    Problem problem = problem_;
    rehearsed_ = compute(problem, Purpose::kTrial);
  }
  // Reading values would wait for the device, so the whole result stays there for compare().
  void end_rehearsal(int64_t samples) override {
    if (samples == 0) rehearsed_ = Result();
    scratch_.tensors.clear();
  }
  Comparison compare(int /*server*/) override {
    const gpu::Hurry hurry(is_hurried(op_));
    const std::vector<View> theirs = views_of(result_), ours = views_of(rehearsed_);
    for (size_t i = 0; i < ours.size(); ++i) {
      if (!same_form(theirs[i], ours[i])) return {Comparison::Verdict::kUndecided, kNever};
      if (ours[i].present() && ours[i].elements() > 0) stream().compare(theirs[i], ours[i]);
    }
    return {};
  }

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

  Result compute(Problem& problem, Purpose purpose) {
    const c10::DeviceGuard guard(device_);
    const OnDevice on_device(device_);
    stream();
    try {
      return run_algorithm<Result>(hook_, op_, op_.cuda, problem, purpose);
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
  Result result_, rehearsed_;
  Scratch scratch_;
  std::optional<gpu::cuda::Stream> stream_;
};

}  // namespace cliffless::adapter
