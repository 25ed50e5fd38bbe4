// The two gradients of `convolution_backward` are served as two ops, since the best algorithm for
// one says little about the other.
#include <ATen/ops/convolution_backward_compositeexplicitautograd_dispatch.h>

#include "hooks/conv_stock.h"
#include "serve.h"

namespace cliffless::adapter {
namespace {

using Gradients = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

struct ConvBackwardCall {
  const at::Tensor& grad_output;
  const at::Tensor& input;
  const at::Tensor& weight;
  at::OptionalIntArrayRef bias_sizes;
  ConvGeometry geometry;

  Gradients stock_gradients(std::array<bool, 3> wanted) const {
    const ConvGeometry& g = geometry;
    return at::compositeexplicitautograd::convolution_backward(
        grad_output, input, weight, bias_sizes, g.stride, g.padding, g.dilation, g.transposed,
        g.output_padding, g.groups, wanted);
  }

  // `gradient` is the problem's input or weight.
  Refusal plan(ConvProblem& p, View& gradient, const at::Tensor& like) const {
    Borrower borrow;
    p.input = borrow(input);
    p.weight = borrow(weight);
    p.output = borrow(grad_output);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    Extents sizes{};
    if (const Refusal reason = geometry.describe(p, sizes)) return reason;
    if (sizes != p.output.size) return "the output's gradient has the wrong shape";
    gradient = planned(like.sizes(), p.input.dtype, stock_conv_format(input, weight, {}, geometry));
    return nullptr;
  }

  void flags(Key& key) const { add_conv_flags(key); }
};

struct ConvInputHook : ConvBackwardCall {
  static Op<ConvProblem>& op() { return conv_backward_input_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(grad_output, input, weight, geometry.fingerprint());
  }

  at::Tensor stock(Purpose /*purpose*/) const {
    return std::get<0>(stock_gradients({true, false, false}));
  }
  Refusal describe(ConvProblem& p) const { return plan(p, p.input, input); }
  at::Tensor allocate(ConvProblem& p, Purpose /*purpose*/) const {
    return adapter::allocate(p.input);
  }
  StockWork stock_work(const ConvProblem& p) const {
    return stock_conv_work(p, stock_conv_backend(input, weight, {}, geometry), ConvPass::kInput);
  }
};

struct ConvWeightHook : ConvBackwardCall {
  bool wants_weight, wants_bias;

  static Op<ConvProblem>& op() { return conv_backward_weight_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(grad_output, input, weight, geometry.fingerprint(), wants_weight,
                       wants_bias);
  }

  Pair stock(Purpose /*purpose*/) const {
    const auto [unused, grad_weight, grad_bias] =
        stock_gradients({false, wants_weight, wants_bias});
    return {grad_weight, wants_bias ? grad_bias : at::Tensor()};
  }

  Refusal describe(ConvProblem& p) const {
    if (!wants_weight) return "only the bias needs a gradient";
    if (const Refusal reason = plan(p, p.weight, weight)) return reason;
    if (wants_bias) p.bias = planned(p.output.size[1], p.input.dtype);
    return nullptr;
  }

  // The bias's gradient is a plain sum, which stock has no cliff in.
  Pair allocate(ConvProblem& p, Purpose /*purpose*/) const {
    constexpr int64_t kAllButChannels[] = {0, 2, 3, 4};
    const at::IntArrayRef dims(kAllButChannels, p.output.rank - 1);
    return {adapter::allocate(p.weight), wants_bias ? grad_output.sum(dims) : at::Tensor()};
  }

  StockWork stock_work(const ConvProblem& p) const {
    return stock_conv_work(p, stock_conv_backend(input, weight, {}, geometry), ConvPass::kWeight);
  }
};

Gradients convolve_backward(const at::Tensor& grad_output, const at::Tensor& input,
                            const at::Tensor& weight, at::OptionalIntArrayRef bias_sizes,
                            at::IntArrayRef stride, at::IntArrayRef padding,
                            at::IntArrayRef dilation, bool transposed,
                            at::IntArrayRef output_padding, int64_t groups,
                            std::array<bool, 3> wanted) {
  const ConvBackwardCall call{grad_output,
                              input,
                              weight,
                              bias_sizes,
                              {stride, padding, dilation, transposed, output_padding, groups}};
  if (!serving() || wanted == std::array<bool, 3>{}) return call.stock_gradients(wanted);
  Gradients result;
  auto& [grad_input, grad_weight, grad_bias] = result;
  if (wanted[0]) grad_input = serve(ConvInputHook{call});
  if (wanted[1] || wanted[2]) {
    std::tie(grad_weight, grad_bias) = serve(ConvWeightHook{call, wanted[1], wanted[2]});
  }
  return result;
}

const Hooks conv_backward_hooks([](torch::Library& aten) {
  aten.impl("convolution_backward", TORCH_FN(convolve_backward));
});

}  // namespace
}  // namespace cliffless::adapter
