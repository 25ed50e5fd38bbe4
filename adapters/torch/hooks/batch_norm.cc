#include <ATen/ExpandUtils.h>
#include <ATen/ops/native_batch_norm.h>

#include "core/element.h"
#include "core/layout.h"
#include "device.h"
#include "lowering/shapes.h"
#include "ops/batch_norm/problem.h"

namespace cliffless::adapter {
namespace {

using Triple = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

// The format in which the tensor is dense, if any. Stock has a fast path for these alone.
std::optional<at::MemoryFormat> dense_format(const at::Tensor& tensor) {
  using enum at::MemoryFormat;
  for (const auto format : {Contiguous, ChannelsLast3d, ChannelsLast}) {
    if (tensor.is_contiguous(format)) return format;
  }
  return std::nullopt;
}

// Stock makes `passes` over a dense input at memory speed. Elsewhere, and for sums, it is scalar.
StockWork stock_norm_work(const View& input, bool dense, double passes, double scalar_passes) {
  // Across a few interleaved channels its vectors are mostly empty.
  const bool narrow = fastest_dim(input) == 1 && input.size[1] < 8;
  const double each =
      scalar_passes + (dense ? 0 : 2) + (narrow ? 4 * passes / real(input.size[1]) : 0);
  return {.cycles = each * real(input.elements()) + 10 * real(input.size[1]),
          .bytes = passes * bytes_of(input),
          .passes = 1.3,
          .start = dense ? 2e-6 : 10e-6};
}

// A 16-bit input may come with float32 parameters, and its statistics are then float32 too.
DType statistics_dtype(const BatchNormProblem& p) {
  for (const View* view : {&p.weight, &p.bias, &p.running_mean}) {
    if (view->present()) return view->dtype;
  }
  return p.input.dtype;
}

// What stock's kernel for MPS returns differs between releases, so two tiny calls find it out.
struct MpsBatchNorm {
  explicit MpsBatchNorm(c10::Device device) {
    const Bypass bypass;
    const OnDevice on_cpu(c10::kCPU);
    const auto normalize = [](const at::Tensor& x) {
      return at::native_batch_norm(x, {}, {}, {}, {}, /*training=*/true, 0, 1e-5);
    };
    try {
      // Each channel's variance is 4, and its inverse deviation 0.5.
      const at::Tensor x =
          lowering::constant({0, 0, 0, 0, 4, 4, 4, 4}, {2, 2, 2}, device, at::kFloat);
      normalization::metal_saves_variance =
          *std::get<2>(normalize(x)).cpu().const_data_ptr<float>() > 2;
      keeps_strides = !std::get<0>(normalize(x.transpose(1, 2))).is_contiguous();
    } catch (const c10::Error&) {
      refusal = "PyTorch's own kernel failed on a small sample";
    }
  }

  bool keeps_strides = false;
  Refusal refusal = nullptr;
};

struct BatchNormHook {
  const at::Tensor& input;
  const OptionalTensor& weight;
  const OptionalTensor& bias;
  const OptionalTensor& running_mean;
  const OptionalTensor& running_var;
  bool training;
  double momentum, eps;

  static Op<BatchNormProblem>& op() { return batch_norm_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(input, weight, bias, running_mean, running_var, training);
  }

  Triple stock(Purpose purpose) const {
    if (training && purpose == Purpose::kTrial) {
      const auto spare = [](const OptionalTensor& t) { return t && t->defined() ? t->clone() : t; };
      return at::cpu::native_batch_norm(input, weight, bias, spare(running_mean),
                                        spare(running_var), true, momentum, eps);
    }
    return at::cpu::native_batch_norm(input, weight, bias, running_mean, running_var, training,
                                      momentum, eps);
  }

  View in_order_of_input(DType dtype) const {
    View view = planned(input.sizes(), dtype);
    std::ranges::copy(at::infer_dense_strides(input.sizes(), input.strides()), view.stride.begin());
    return view;
  }

  Refusal describe(BatchNormProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    p.weight = borrow(weight);
    p.bias = borrow(bias);
    p.running_mean = training ? borrow.writable(running_mean) : borrow(running_mean);
    p.running_var = training ? borrow.writable(running_var) : borrow(running_var);
    if (!p.input.present() || borrow.refusal() != nullptr) return borrow.refusal();
    p.training = training;
    p.momentum = momentum;
    p.eps = eps;

    if (is_metal(OnDevice::current())) {
      static const MpsBatchNorm stock(OnDevice::current());
      p.output = stock.keeps_strides
                     ? in_order_of_input(p.input.dtype)
                     : planned(input.sizes(), p.input.dtype, input.suggest_memory_format());
      if (training) p.mean = p.invstd = planned(p.input.size[1], statistics_dtype(p));
      return stock.refusal;
    }
    if (!OnDevice::current().is_cpu()) {
      // On CUDA, evaluation has statistics too.
      p.output = in_order_of_input(p.input.dtype);
      p.mean = p.invstd = planned(p.input.size[1], compute_dtype(p.input.dtype));
      return nullptr;
    }
    const bool dense = is_contiguous(p.weight) && is_contiguous(p.bias) &&
                       is_contiguous(p.running_mean) && is_contiguous(p.running_var);
    const auto format = dense ? dense_format(input) : std::nullopt;
    p.output =
        planned(input.sizes(), p.input.dtype, format ? *format : input.suggest_memory_format());
    if (training) p.mean = p.invstd = planned(p.input.size[1], statistics_dtype(p));
    return nullptr;
  }

  Triple allocate(BatchNormProblem& p, Purpose purpose) const {
    if (!p.mean.present()) {
      const auto none = [&] {
        View view = planned(0, statistics_dtype(p));
        return adapter::allocate(view);
      };
      return {adapter::allocate(p.output), none(), none()};
    }
    if (training && purpose == Purpose::kTrial) p.running_mean = p.running_var = {};
    return {adapter::allocate(p.output), adapter::allocate(p.mean), adapter::allocate(p.invstd)};
  }

  // With cuDNN on, only the calls that it turns down get here.
  void cuda_flags(Key& key) const {
    key.flag(" no_cudnn", !at::globalContext().userEnabledCuDNN());
  }

  // Stock may copy such a view, or misread it, so it has a contest of its own.
  void metal_flags(Key& key) const { key.flag(" offset", input.storage_offset() != 0); }

  StockWork stock_work(const BatchNormProblem& p) const {
    return stock_norm_work(p.input, dense_format(input).has_value(), training ? 4 : 2,
                           training ? 2 : 0);
  }
};

struct BatchNormBackwardHook {
  const at::Tensor& grad_output;
  const at::Tensor& input;
  const OptionalTensor& weight;
  const OptionalTensor& running_mean;
  const OptionalTensor& running_var;
  const OptionalTensor& mean;
  const OptionalTensor& invstd;
  bool training;
  double eps;
  std::array<bool, 3> wanted;

  static Op<BatchNormBackwardProblem>& op() { return batch_norm_backward_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(grad_output, input, weight, running_mean, mean, training, wanted);
  }

  Triple stock(Purpose /*purpose*/) const {
    return at::cpu::native_batch_norm_backward(grad_output, input, weight, running_mean,
                                               running_var, mean, invstd, training, eps, wanted);
  }

  std::optional<at::MemoryFormat> common_dense_format() const {
    const bool alike = dense_format(grad_output) &&
                       input.suggest_memory_format() == grad_output.suggest_memory_format();
    return alike ? dense_format(input) : std::nullopt;
  }

  Refusal describe(BatchNormBackwardProblem& p) const {
    Borrower borrow;
    p.grad_output = borrow(grad_output);
    p.input = borrow(input);
    p.weight = borrow(weight);
    p.mean = borrow(training ? mean : running_mean);
    p.spread = borrow(training ? invstd : running_var);
    if (!p.input.present() || !p.grad_output.present() || borrow.refusal() != nullptr)
      return borrow.refusal();
    p.training = training;
    p.eps = eps;

    const auto format = common_dense_format();
    if (wanted[0]) {
      p.grad_input =
          planned(input.sizes(), p.input.dtype, format ? *format : input.suggest_memory_format());
    }
    if (wanted[1]) p.grad_weight = planned(p.input.size[1], p.mean.dtype);
    if (wanted[2]) p.grad_bias = planned(p.input.size[1], p.mean.dtype);
    return nullptr;
  }

  Triple allocate(BatchNormBackwardProblem& p, Purpose /*purpose*/) const {
    return {adapter::allocate(p.grad_input), adapter::allocate(p.grad_weight),
            adapter::allocate(p.grad_bias)};
  }

  StockWork stock_work(const BatchNormBackwardProblem& p) const {
    return stock_norm_work(p.input, common_dense_format().has_value(),
                           fastest_dim(p.input) == 1 ? 4 : 5, 0);
  }
};

Triple normalize_without_stats(const at::Tensor& input, const OptionalTensor& weight,
                               const OptionalTensor& bias, bool training, double momentum,
                               double eps) {
  if (!training)
    return at::cpu::_native_batch_norm_legit(input, weight, bias, training, momentum, eps);
  return serve(BatchNormHook{input, weight, bias, {}, {}, training, momentum, eps});
}

const Hooks batch_norm_hooks([](torch::Library& aten) {
  hook_everywhere<at::_ops::native_batch_norm, BatchNormHook>(aten);
  hook_cpu<at::_ops::native_batch_norm_backward, BatchNormBackwardHook>(aten);
  // Exported programs call these two. On the CPU they are native_batch_norm under another schema.
  hook_cpu<at::_ops::_native_batch_norm_legit, BatchNormHook>(aten);
  aten.impl("_native_batch_norm_legit.no_stats", TORCH_FN(normalize_without_stats));
});

}  // namespace
}  // namespace cliffless::adapter
