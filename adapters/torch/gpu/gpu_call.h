// The path of a call whose tensors are on a GPU that our kernels can run on.
#pragma once

#include <c10/core/DeviceGuard.h>

#include "gpu/stream.h"
#include "serve.h"

namespace cliffless::adapter {

// The row of the op's table for this device's tensors, if there is one and it may be used. Metal
// has never run on a Mac, so it must be asked for.
inline int gpu_row(const OpInfo& op, c10::Device device) {
  if (can_use_cuda(device)) return op.cuda;
  return is_metal(device) && (uses_gpu || op.forced == op.metal) ? op.metal : kNoCandidate;
}

inline std::vector<at::Tensor> tensors_of(const at::Tensor& result) { return {result}; }
template <class... Tensors>
std::vector<at::Tensor> tensors_of(const std::tuple<Tensors...>& result) {
  return std::apply([](const auto&... each) { return std::vector{each...}; }, result);
}

template <class Hook, class Problem, class Result>
class GpuCall final : public Call {
 public:
  GpuCall(const Hook& hook, const Op<Problem>& op, c10::Device device, FunctionRef<Result()> stock)
      : hook_(hook),
        op_(op),
        device_(device),
        row_(is_metal(device) ? op.metal : op.cuda),
        stream_(is_metal(device) ? metal_stream(device) : cuda_stream(device)),
        stock_(stock) {}

  Result serve() {
    watch_passes();
    Refusal reason = describe_call(hook_, op_, problem_, device_);
    if (reason == nullptr) reason = op_.algorithm(row_).refuse(problem_);
    if (reason == nullptr) reason = stream_->refusal();
    if (reason != nullptr) {
      Selector::global().decline(op_, reason, [&] { run(kStock); });
    } else {
      Key key = op_.key(problem_);
      stream_->describe(key);
      if constexpr (requires { hook_.cuda_flags(key); }) {
        if (row_ == op_.cuda) hook_.cuda_flags(key);
      }
      if constexpr (requires { hook_.metal_flags(key); }) {
        if (row_ == op_.metal) hook_.metal_flags(key);
      }
      const at::Context& context = at::globalContext();
      Selector::global().serve(
          op_, key, *this,
          basis_for(context.deterministicAlgorithms() || context.deterministicCuDNN()));
    }
    return std::move(result_);
  }

 private:
  Refusal refusal(int candidate) override {
    return candidate == kStock || candidate == row_ ? nullptr : kWrongDevice.data();
  }
  // Nothing is known of stock, so both have one estimate, and stock goes first.
  double estimate(int /*candidate*/) override { return op_.algorithm(row_).estimate(problem_); }

  Pass pass() override { return current_pass(); }
  void run(int candidate) override {
    result_ = candidate == kStock ? stock_() : compute(problem_, Purpose::kResult);
  }

  // Stock serves until the contest is over, so only ours is ever rehearsed.
  void rehearse(int /*candidate*/) override {
    Problem problem = problem_;
    rehearsed_ = compute(problem, Purpose::kTrial);
  }
  // The whole result stays on the device for compare().
  void end_rehearsal(int64_t samples) override {
    if (samples == 0) rehearsed_ = Result();
    stream_->free_scratch();
  }
  Comparison compare(int /*server*/) override {
    const gpu::Hurry hurry(is_hurried(op_));
    std::vector<at::Tensor> copies;
    Problem on_cpu;
    return stream_->compare(tensors_of(result_), tensors_of(rehearsed_), [&] {
      const OnDevice copying(device_, &copies);
      if (const Refusal reason = hook_.describe(on_cpu)) throw Unavailable(reason);
      return std::function<std::optional<Terms>(int, int64_t)>(referee_of(op_, on_cpu));
    });
  }

  bool is_queued() override { return true; }
  bool may_measure() override { return stream_->may_measure(); }
  void start_clock() override { stream_->start_clock(); }
  std::unique_ptr<Receipt> stop_clock() override { return stream_->stop_clock(); }

  Result compute(Problem& problem, Purpose purpose) {
    const c10::DeviceGuard guard(device_);
    const OnDevice on_device(device_);
    const gpu::OnQueue on_queue(stream_->queue());
    try {
      return run_algorithm<Result>(hook_, op_, row_, problem, purpose);
    } catch (const c10::Error& error) {
      // MPS has no type of error for this.
      if (dynamic_cast<const c10::OutOfMemoryError*>(&error) == nullptr &&
          error.msg().find("out of memory") == std::string::npos)
        throw;
      stream_->free_scratch();  // stock runs next, and may need it
      stream_->out_of_memory("PyTorch's allocator refused a buffer");
      throw;
    }
  }

  const Hook& hook_;
  const Op<Problem>& op_;
  c10::Device device_;
  int row_;
  std::unique_ptr<GpuStream> stream_;
  FunctionRef<Result()> stock_;
  Problem problem_;
  Result result_, rehearsed_;
};

}  // namespace cliffless::adapter
