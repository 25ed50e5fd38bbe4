// The activations that stock spends 4 to 30 times a ReLU's time on.
#include <ATen/ops/gelu_cpu_dispatch.h>
#include <ATen/ops/mish_cpu_dispatch.h>
#include <ATen/ops/sigmoid_cpu_dispatch.h>
#include <ATen/ops/silu_cpu_dispatch.h>
#include <ATen/ops/tanh_cpu_dispatch.h>

#include "elementwise_hook.h"
#include "small.h"

namespace cliffless::adapter {
namespace {

struct ActivationHook : ElementwiseHook {
  static Op<ElementwiseProblem>& op() { return activation_op(); }

  double stock_seconds(const ElementwiseProblem& p) const {
    const double vectorised = function == Function::kSigmoid ? 1
                              : function == Function::kSilu  ? 1.4
                                                             : 6;
    // What is left of a row after its whole vectors is computed value by value.
    const auto [row, strides] = LoopNest<2>({&p.output, &p.a}).loops[0];
    const double rest = strides[1] == 1 ? real(row % kLongRow) / real(row) : 1;
    const double cycles = vectorised + 8 * rest;
    return 2e-6 + threaded(real(p.output.elements()) * cycles * kCycle +
                           memory_seconds(2 * bytes_of(p.output)));
  }
};

bool is_activated_here(const at::Tensor& x) {
  return !is_small(x) && x.scalar_type() == at::kFloat && serving();
}

template <Function kFunction, at::Tensor (*kStock)(const at::Tensor&)>
at::Tensor activation(const at::Tensor& x) {
  if (!is_activated_here(x)) return kStock(x);
  const auto stock = [&](const ElementwiseHook&) { return kStock(x); };
  return serve(ActivationHook{{.kernel = stock, .function = kFunction, .a{&x}}});
}

template <Function kFunction, at::Tensor& (*kStock)(at::Tensor&)>
at::Tensor& activation_in_place(at::Tensor& x) {
  if (!is_activated_here(x)) return kStock(x);
  const auto stock = [](const ElementwiseHook& h) { return kStock(*h.target); };
  serve(ActivationHook{{.kernel = stock, .function = kFunction, .a{&x}, .target = &x}});
  return x;
}

at::Tensor stock_gelu_tanh(const at::Tensor& x) { return at::cpu::gelu(x, "tanh"); }

at::Tensor gelu_of_any_kind(const at::Tensor& x, std::string_view approximate) {
  return approximate == "tanh" ? activation<Function::kGeluTanh, &stock_gelu_tanh>(x)
                               : at::cpu::gelu(x, approximate);
}

#define CLIFFLESS_HOOK_ACTIVATION(name, function)                               \
  aten.impl(#name, TORCH_FN((activation<Function::function, &at::cpu::name>))); \
  aten.impl(#name "_", TORCH_FN((activation_in_place<Function::function, &at::cpu::name##_>)))

const Hooks activation_hooks([](torch::Library& aten) {
  CLIFFLESS_HOOK_ACTIVATION(sigmoid, kSigmoid);
  CLIFFLESS_HOOK_ACTIVATION(silu, kSilu);
  CLIFFLESS_HOOK_ACTIVATION(tanh, kTanh);
  CLIFFLESS_HOOK_ACTIVATION(mish, kMish);
  aten.impl("gelu", TORCH_FN(gelu_of_any_kind));
});

}  // namespace
}  // namespace cliffless::adapter
