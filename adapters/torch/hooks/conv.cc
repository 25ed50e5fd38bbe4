// `_convolution` is hooked rather than `convolution`, which traced models skip.
#include <ATen/native/ConvUtils.h>
#include <ATen/ops/_convolution_compositeexplicitautograd_dispatch.h>

#include "device.h"
#include "hooks/conv_stock.h"

namespace cliffless::adapter {
namespace {

struct ConvHook {
  const at::Tensor& input;
  const at::Tensor& weight;
  const OptionalTensor& bias;
  ConvGeometry geometry;
  bool benchmark, deterministic, cudnn_enabled, allow_tf32;

  static Op<ConvProblem>& op() { return conv_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(input, weight, bias, geometry.fingerprint());
  }

  at::Tensor stock(Purpose /*purpose*/) const {
    const ConvGeometry& g = geometry;
    return at::compositeexplicitautograd::_convolution(
        input, weight, bias, g.stride, g.padding, g.dilation, g.transposed, g.output_padding,
        g.groups, benchmark, deterministic, cudnn_enabled, allow_tf32);
  }

  Refusal describe(ConvProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    p.weight = borrow(weight);
    p.bias = borrow(bias);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    Extents sizes{};
    if (const Refusal reason = geometry.describe(p, sizes)) return reason;
    p.output = planned({sizes.data(), static_cast<size_t>(p.input.rank)}, p.input.dtype,
                       stock_conv_format(input, weight, bias, geometry));
    return nullptr;
  }

  StockWork stock_work(const ConvProblem& p) const {
    return stock_conv_work(p, stock_conv_backend(input, weight, bias, geometry),
                           ConvPass::kForward);
  }

  void flags(Key& key) const { add_conv_flags(key); }
  void cuda_flags(Key& key) const {
    key.flag(" no_cudnn", !cudnn_enabled)
        .flag(" cudnn_benchmark", benchmark)
        .flag(" tf32", allow_tf32);
  }
};

const Hooks conv_hooks(&hook_everywhere<at::_ops::_convolution, ConvHook>);

}  // namespace
}  // namespace cliffless::adapter
