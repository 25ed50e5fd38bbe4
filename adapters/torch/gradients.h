// For composite ops that get a backward pass of ours. Each also has a plain form in PyTorch's ops,
// which autograd differentiates where that pass will not do, as for a gradient of a gradient.
#pragma once

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "composite.h"

namespace cliffless::adapter {

using Tensors = std::vector<at::Tensor>;

// Whether a torch::autograd::Function may stand in for the inner ops.
template <class... Each>
bool may_record_whole(const Each&... tensors) {
  return serving() && (is_plain_cpu(tensors) && ...) &&
         !((tensors.defined() && (tensors._fw_grad(/*level=*/0).defined() || is_named(tensors))) ||
           ...);
}

// One gradient for each input. In grad mode they are differentiable, and those of inputs that need
// none are undefined.
inline Tensors gradients_of(FunctionRef<at::Tensor(const Tensors&)> plain, Tensors inputs,
                            const at::Tensor& gradient) {
  const bool records = c10::GradMode::is_enabled();
  const c10::AutoGradMode on(true);
  Tensors wanted;
  for (at::Tensor& input : inputs) {
    // A view tells the uses of one tensor apart.
    if (input.defined()) input = records ? input.alias() : input.detach().requires_grad_();
    if (input.defined() && input.requires_grad()) wanted.push_back(input);
  }
  const Tensors found =
      torch::autograd::grad({plain(inputs)}, wanted, {gradient}, records, records);
  auto next = found.begin();
  for (at::Tensor& input : inputs)
    input = input.defined() && input.requires_grad() ? *next++ : at::Tensor();
  return inputs;
}

// Of a plain form that is there only to fall back on.
inline constexpr StockWork kNeverTried{kNever};

}  // namespace cliffless::adapter
