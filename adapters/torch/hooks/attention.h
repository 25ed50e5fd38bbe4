#pragma once

#include "core/element.h"
#include "core/layout.h"
#include "ops/attention/problem.h"
#include "tensors.h"

namespace cliffless::adapter {

// A mask with size 1 where it is expanded, but for its last dimension.
inline at::Tensor without_repeats(at::Tensor mask) {
  for (int64_t dim = 0; dim + 1 < mask.dim(); ++dim) {
    if (mask.stride(dim) == 0) mask = mask.narrow(dim, 0, 1);
  }
  return mask;
}

// The arguments of a call in four dimensions.
struct AttentionCall {
  at::Tensor query, key, value, mask, kept;
  bool causal;
  std::optional<double> scale;
  double kept_scale = 1;

  double scale_or_default() const { return scale.value_or(1 / std::sqrt(real(query.size(-1)))); }

  // It plans contiguous results.
  Refusal describe(AttentionProblem& p, Borrower& borrow) const {
    if (query.dim() != 4 || key.dim() != 4 || value.dim() != 4) return "the shapes do not fit";
    p = {borrow(query), borrow(key), borrow(value),      borrow(mask),
         borrow(kept),  causal,      scale_or_default(), kept_scale};
    const auto [batch, heads, queries, width, unused, rest] = p.query.size;
    p.output = planned({batch, heads, queries, p.value_width()}, p.query.dtype);
    p.logsumexp = planned({batch, heads, queries}, compute_dtype(p.query.dtype));
    return p.mask.present() &&
                   !broadcast_to(p.mask, planned({batch, heads, queries, p.keys()}, p.mask.dtype))
               ? "the mask does not broadcast"
               : nullptr;
  }

  Refusal describe_backward(AttentionProblem& p, Borrower& borrow, const at::Tensor& gradient,
                            const at::Tensor& output, const at::Tensor& logsumexp) const {
    const Refusal reason = describe(p, borrow);
    p.output = borrow(output);
    p.logsumexp = borrow(logsumexp);
    p.output_gradient = borrow(gradient);
    p.query_gradient = contiguous_like(p.query, nullptr, p.query.dtype);
    p.key_gradient = contiguous_like(p.key, nullptr, p.query.dtype);
    p.value_gradient = contiguous_like(p.value, nullptr, p.query.dtype);
    return reason;
  }

  static Pair results(AttentionProblem& p) { return {allocate(p.output), allocate(p.logsumexp)}; }
  static Triple gradients(AttentionProblem& p) {
    return {allocate(p.query_gradient), allocate(p.key_gradient), allocate(p.value_gradient)};
  }
};

}  // namespace cliffless::adapter
