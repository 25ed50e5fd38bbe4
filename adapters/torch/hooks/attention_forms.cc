// The forms of attention for which PyTorch has no fused kernel, and stores all scores: dropout,
// values of another width, other numbers of dimensions, and strided rows.
#include <ATen/CompositeImplicitAutogradFunctions.h>
#include <ATen/Functions.h>

#include "gradients.h"
#include "hooks/attention.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

Pair plain_attention(const AttentionCall& call) {
  const at::ScalarType type = call.query.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  const int64_t group = call.query.size(1) / call.key.size(1);
  const auto for_each_head = [&](const at::Tensor& x) {
    return x.to(type).repeat_interleave(group, 1);
  };
  at::Tensor scores =
      call.query.to(type).matmul(for_each_head(call.key).mT()).mul(call.scale_or_default());
  const at::Tensor mask =
      call.causal ? at::ones(scores.sizes().slice(2), at::kBool).tril() : call.mask;
  if (mask.defined())
    scores = mask.scalar_type() == at::kBool ? scores.masked_fill(mask.logical_not(), -INFINITY)
                                             : scores.add(mask);
  at::Tensor weights = at::_safe_softmax(scores, -1);
  if (call.kept.defined()) weights = weights.mul(call.kept).mul(call.kept_scale);
  const at::Tensor logsumexp = scores.detach().logsumexp(-1);
  return {weights.matmul(for_each_head(call.value)).to(call.query.scalar_type()),
          logsumexp.masked_fill(logsumexp.isneginf(), 0)};
}

Pair attend(const AttentionCall& call) {
  const auto stock = [&] { return plain_attention(call); };
  const auto describe = [&](AttentionProblem& p, Borrower& borrow) {
    return call.describe(p, borrow);
  };
  const auto results = [](AttentionProblem& p) { return AttentionCall::results(p); };
  const auto work = [](const AttentionProblem& /*p*/) { return kNeverTried; };
  return serve(SimpleHook<AttentionProblem, Pair>{attention_op(), stock, describe, results, work,
                                                  " unfused"});
}

struct ScaledDotProductAttention : torch::autograd::Function<ScaledDotProductAttention> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& query,
                            const at::Tensor& key, const at::Tensor& value,
                            const AttentionCall& call) {
    const auto [output, logsumexp] = attend(call);
    context->save_for_backward({query, key, value, call.mask, call.kept, output, logsumexp});
    context->saved_data["causal"] = call.causal;
    context->saved_data["scale"] = call.scale_or_default();
    context->saved_data["kept_scale"] = call.kept_scale;
    // Stock lets a program change the result in place.
    return output.clone();
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& incoming) {
    const Tensors saved = context->get_saved_variables();
    auto& numbers = context->saved_data;
    const AttentionCall call{saved[0],
                             saved[1],
                             saved[2],
                             saved[3],
                             saved[4],
                             numbers["causal"].toBool(),
                             numbers["scale"].toDouble(),
                             numbers["kept_scale"].toDouble()};
    const auto stock = [&] {
      const auto plain = [&](const Tensors& inputs) {
        return std::get<0>(plain_attention({inputs[0], inputs[1], inputs[2], call.mask, call.kept,
                                            call.causal, call.scale, call.kept_scale}));
      };
      const Tensors found = gradients_of(plain, {call.query, call.key, call.value}, incoming[0]);
      return Triple{found[0], found[1], found[2]};
    };
    const auto describe = [&](AttentionProblem& p, Borrower& borrow) {
      const Refusal reason = call.describe_backward(p, borrow, incoming[0], saved[5], saved[6]);
      // Stock's is that of the transposed keys, unless it sums over a group.
      if (reason == nullptr && borrow.refusal() == nullptr && p.group() == 1)
        p.key_gradient.stride[2] = 1, p.key_gradient.stride[3] = p.keys();
      return reason;
    };
    const auto results = [](AttentionProblem& p) { return AttentionCall::gradients(p); };
    const auto work = [](const AttentionProblem& /*p*/) { return kNeverTried; };
    // A finite mask that hides all keys of a query leaves a logsumexp without its low bits.
    const bool has_lost_bits = call.mask.defined() && call.mask.is_floating_point() &&
                               saved[6].amin().item<double>() < -256;
    const auto [query, key, value] =
        c10::GradMode::is_enabled() || !may_serve_whole(incoming[0]) || has_lost_bits
            ? stock()
            : serve(SimpleHook<AttentionProblem, Triple>{attention_backward_op(), stock, describe,
                                                         results, work, " unfused"});
    return {query, key, value, at::Tensor()};
  }
};

// As stock does, it computes 16 bits in float32, and saves nothing that the program could change.
at::Tensor attend_and_record(AttentionCall call) {
  const at::ScalarType type = call.query.scalar_type();
  if (call.mask.defined()) call.mask = without_repeats(call.mask);
  for (at::Tensor* each : {&call.query, &call.key, &call.value, &call.mask}) {
    if (!each->defined()) continue;
    const at::ScalarType own = each->scalar_type();
    *each = each->to(at::isReducedFloatingType(own) ? at::kFloat : own, /*non_blocking=*/false,
                     /*copy=*/true, at::MemoryFormat::Contiguous);
  }
  return ScaledDotProductAttention::apply(call.query, call.key, call.value, call).to(type);
}

// With one dimension for the batch, and one for the heads. `batch` has the sizes that merge.
at::Tensor in_four_dimensions(at::Tensor x, at::IntArrayRef batch) {
  while (x.dim() < std::ssize(batch) + 3 || x.dim() < 4) x = x.unsqueeze(0);
  if (x.dim() == 4) return x;
  c10::DimVector sizes(x.sizes());
  if (c10::multiply_integers(x.sizes().slice(0, batch.size())) > 1)
    std::ranges::copy(batch, sizes.begin());
  return x.expand(sizes).flatten(0, -4);
}

bool has_usual_form(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                    const at::Tensor& mask, bool grouped) {
  const int64_t rank = query.dim(), outer = std::max<int64_t>(rank - 3, 0);
  if (rank < 2 || key.dim() != rank || value.dim() != rank || query.numel() == 0 ||
      key.numel() == 0 || value.numel() == 0 || !query.is_floating_point() ||
      !dtype_of(query.scalar_type()) || key.scalar_type() != query.scalar_type() ||
      value.scalar_type() != query.scalar_type() || key.size(-1) != query.size(-1) ||
      key.sizes().slice(0, rank - 1) != value.sizes().slice(0, rank - 1) ||
      key.sizes().slice(0, outer) != query.sizes().slice(0, outer))
    return false;
  if (rank == 2 ? grouped
      : grouped ? query.size(-3) % key.size(-3) != 0
                : key.size(-3) != query.size(-3) && key.size(-3) != 1)
    return false;
  c10::DimVector scores(query.sizes());
  scores.back() = key.size(-2);
  if (c10::multiply_integers(scores) < least_elements.load(std::memory_order_relaxed) &&
      attention_op().forced <= kStock)
    return false;
  return !mask.defined() ||
         (mask.dim() >= 2 && at::is_expandable_to(mask.sizes(), scores) && !needs_gradient(mask) &&
          (mask.scalar_type() == at::kBool || mask.scalar_type() == query.scalar_type()));
}

at::Tensor any_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                         const OptionalTensor& given, double dropout, bool causal,
                         std::optional<double> scale, bool grouped) {
  constexpr int64_t kUnfused = 0;
  const at::Tensor mask = given.value_or(at::Tensor());
  // A program that has switched the fused kernel off wants the plain ops.
  if (!may_record_whole(query, key, value, mask) || attention_op().excluded ||
      attention_op().forced == kStock || !at::globalContext().userEnabledFlashSDP() ||
      !(dropout >= 0 && dropout < 1) || (causal && mask.defined()) ||
      !has_usual_form(query, key, value, mask, grouped) ||
      at::cpu::_fused_sdp_choice(query, key, value, given, dropout, causal, scale, grouped) !=
          kUnfused)
    return at::compositeimplicitautograd::scaled_dot_product_attention(
        query, key, value, given, dropout, causal, scale, grouped);

  const at::IntArrayRef batch = query.sizes().slice(0, std::max<int64_t>(query.dim() - 3, 0));
  AttentionCall call{in_four_dimensions(query, batch),
                     in_four_dimensions(key, batch),
                     in_four_dimensions(value, batch),
                     mask.defined() ? in_four_dimensions(mask, batch) : mask,
                     {},
                     causal,
                     scale,
                     1 / (1 - dropout)};
  if (dropout > 0) {
    const at::IntArrayRef sizes = call.query.sizes();
    call.kept =
        at::empty({sizes[0], sizes[1], sizes[2], key.size(-2)}, at::kBool).bernoulli_(1 - dropout);
  }
  const bool records = needs_gradient(query) || needs_gradient(key) || needs_gradient(value);
  const at::Tensor output = records ? attend_and_record(call) : std::get<0>(attend(call));
  c10::DimVector sizes(query.sizes());
  sizes.back() = value.size(-1);
  return at::_unsafe_view(output, sizes);
}

const CompositeHooks attention_forms_hook([](torch::Library& aten) {
  aten.impl("scaled_dot_product_attention", TORCH_FN(any_attention));
});

}  // namespace
}  // namespace cliffless::adapter
