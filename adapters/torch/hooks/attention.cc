// The fused attention that PyTorch chooses where it can, its gradient, and the fast path of
// nn.MultiheadAttention and nn.TransformerEncoderLayer.
#include "hooks/attention.h"

#include <ATen/Functions.h>

#include "precision.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

// With the heads of one token together.
View by_token(const View& like) {
  View view = like;
  view.stride[1] = view.rank > 3 ? view.size[3] : 1;
  view.stride[2] = view.size[1] * view.stride[1];
  return view;
}

// Releases differ in whether a result has the layout of its input, or always lies by token.
struct FusedLayouts {
  bool output_follows, gradients_follow;

  static const FusedLayouts& of_stock() {
    static const FusedLayouts found = [] {
      at::Tensor x = at::detail::empty_cpu({1, 2, 2, 2}, at::kFloat);
      at::cpu::fill_(x, 1);
      const auto [output, logsumexp] =
          at::cpu::_scaled_dot_product_flash_attention_for_cpu(x, x, x);
      const Triple gradients = at::cpu::_scaled_dot_product_flash_attention_for_cpu_backward(
          x, x, x, x, output, logsumexp, 0, false);
      return FusedLayouts{output.is_contiguous(), std::get<0>(gradients).is_contiguous()};
    }();
    return found;
  }
};

View planned_as(bool follows, const at::Tensor& input, const View& contiguous) {
  return follows ? planned_in_order_of(input, contiguous.dtype) : by_token(contiguous);
}

Refusal refuse_unfused(const AttentionCall& call, const AttentionProblem& p, double dropout) {
  const bool is_usual_mask =
      !p.mask.present() || (is_float(p.mask.dtype) && call.mask.dim() % 2 == 0);
  return dropout != 0 || p.width() != p.value_width() || !is_usual_mask
             ? "the fused op does not take these arguments"
             : nullptr;
}

// Stock computes whole blocks of 512 keys, and has a product for each head and block.
StockWork fused_work(const AttentionProblem& p, double products) {
  const double heads = real(p.query.size[0] * p.query.size[1]);
  const double scores = std::min(heads * real(p.queries()) * real(p.keys()),
                                 attending::scores_of(p) + heads * real(p.queries()) * 128);
  const double speed =
      0.7 * std::max(stock_product_speed(p.query.dtype, /*convolution=*/false), 0.3);
  return {multiply_add_seconds(scores * products * real(p.width()), compute_dtype(p.query.dtype)) /
                  speed / kCycle +
              3 * scores + 3000 * heads,
          real(p.group()) * (bytes_of(p.key) + bytes_of(p.value))};
}

Pair fused_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                     double dropout, bool causal, const OptionalTensor& mask,
                     std::optional<double> scale) {
  const auto stock = [&] {
    return at::cpu::_scaled_dot_product_flash_attention_for_cpu(query, key, value, dropout, causal,
                                                                mask, scale);
  };
  const auto describe = [&](AttentionProblem& p, Borrower& borrow) -> Refusal {
    const AttentionCall call{query, key, value, mask.value_or(at::Tensor()), {}, causal, scale};
    if (const Refusal reason = call.describe(p, borrow);
        reason != nullptr || borrow.refusal() != nullptr)
      return reason;
    p.output = planned_as(FusedLayouts::of_stock().output_follows, query, p.output);
    p.logsumexp = by_token(p.logsumexp);
    return refuse_unfused(call, p, dropout);
  };
  const auto results = [](AttentionProblem& p) { return AttentionCall::results(p); };
  const auto work = [](const AttentionProblem& p) { return fused_work(p, 2); };
  return serve(SimpleHook<AttentionProblem, Pair>{attention_op(), stock, describe, results, work});
}

Triple fused_attention_backward(const at::Tensor& gradient, const at::Tensor& query,
                                const at::Tensor& key, const at::Tensor& value,
                                const at::Tensor& output, const at::Tensor& logsumexp,
                                double dropout, bool causal, const OptionalTensor& mask,
                                std::optional<double> scale) {
  const auto stock = [&] {
    return at::cpu::_scaled_dot_product_flash_attention_for_cpu_backward(
        gradient, query, key, value, output, logsumexp, dropout, causal, mask, scale);
  };
  const auto describe = [&](AttentionProblem& p, Borrower& borrow) -> Refusal {
    if (!gradient.defined()) return "there is no gradient";
    const AttentionCall call{query, key, value, mask.value_or(at::Tensor()), {}, causal, scale};
    if (const Refusal reason = call.describe_backward(p, borrow, gradient, output, logsumexp);
        reason != nullptr || borrow.refusal() != nullptr)
      return reason;
    const bool follow = FusedLayouts::of_stock().gradients_follow;
    p.query_gradient = planned_as(follow, query, p.query_gradient);
    p.key_gradient = planned_as(follow, key, p.key_gradient);
    p.value_gradient = planned_as(follow, value, p.value_gradient);
    return refuse_unfused(call, p, dropout);
  };
  const auto results = [](AttentionProblem& p) { return AttentionCall::gradients(p); };
  const auto work = [](const AttentionProblem& p) { return fused_work(p, 5); };
  return serve(SimpleHook<AttentionProblem, Triple>{attention_backward_op(), stock, describe,
                                                    results, work});
}

// The keys that count, in four dimensions. It is undefined if the mask is for stock to judge.
at::Tensor keys_that_count(const at::Tensor& mask, std::optional<int64_t> type, int64_t batch,
                           int64_t heads, int64_t length) {
  const auto has_sizes = [&](at::IntArrayRef sizes) { return mask.sizes() == sizes; };
  const bool pads = type == 1 && has_sizes({batch, length});
  if (!pads && !(type == 0 && has_sizes({length, length})) &&
      !(type == 2 && has_sizes({batch, heads, length, length})))
    return {};
  // Stock hides a key for any value but 0, and gives NaN for a query without keys.
  const at::Tensor counts = without_repeats(pads ? mask.unsqueeze(1).unsqueeze(1) : mask).eq(0);
  return counts.any(-1).all().item<bool>() ? counts : at::Tensor();
}

Pair multi_head_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                          int64_t width, int64_t heads, const at::Tensor& weight,
                          const at::Tensor& bias, const at::Tensor& out_weight,
                          const at::Tensor& out_bias, const OptionalTensor& mask, bool need_weights,
                          bool average, std::optional<int64_t> mask_type) {
  const auto stock = [&] {
    return at::cpu::_native_multi_head_attention(query, key, value, width, heads, weight, bias,
                                                 out_weight, out_bias, mask, need_weights, average,
                                                 mask_type);
  };
  if (need_weights || !is_worth_serving(query) || attention_op().excluded ||
      !at::globalContext().userEnabledFlashSDP() || query.dim() != 3 || !query.is_same(key) ||
      !query.is_same(value) || query.size(2) != width || heads < 1 || width % heads != 0 ||
      weight.sizes() != at::IntArrayRef{3 * width, width} ||
      bias.sizes() != at::IntArrayRef{3 * width} || !query.is_floating_point())
    return stock();
  const int64_t batch = query.size(0), length = query.size(1);
  OptionalTensor counts;
  if (mask && mask->defined() &&
      !counts.emplace(keys_that_count(*mask, mask_type, batch, heads, length)).defined())
    return stock();
  const at::Tensor all =
      at::linear(query, weight, bias).view({batch, length, 3, heads, -1}).permute({2, 0, 3, 1, 4});
  const at::Tensor mixed = at::scaled_dot_product_attention(all[0], all[1], all[2], counts);
  return {at::linear(mixed.transpose(1, 2).reshape(query.sizes()), out_weight, out_bias),
          at::Tensor()};
}

const Hooks attention_hooks([](torch::Library& aten) {
  aten.impl("_scaled_dot_product_flash_attention_for_cpu", TORCH_FN(fused_attention));
  aten.impl("_scaled_dot_product_flash_attention_for_cpu_backward",
            TORCH_FN(fused_attention_backward));
  aten.impl("_native_multi_head_attention", TORCH_FN(multi_head_attention));
});

}  // namespace
}  // namespace cliffless::adapter
