// Hooks of ops that PyTorch writes in other ops, and that have no backward of their own. Such a
// hook takes the place of that composite kernel, so the dispatcher's table keeps its form. It is
// called for every device, above autograd, and must fall back on `at::compositeimplicitautograd`.
#pragma once

#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include "serve.h"

namespace cliffless::adapter {

// Whether the inner ops would reach the CPU's kernels with only autograd on the way. Subclasses,
// modes, tracing, vmap and autocast must see those ops.
inline bool is_plain_cpu(const at::Tensor& tensor) {
  static constexpr c10::DispatchKeySet kPlain{
      c10::DispatchKey::CPU, c10::DispatchKey::BackendSelect, c10::DispatchKey::ADInplaceOrView,
      c10::DispatchKey::AutogradCPU};
  if (!tensor.defined()) return true;
  const c10::impl::LocalDispatchKeySet local = c10::impl::tls_local_dispatch_key_set();
  return tensor.is_cpu() &&
         kPlain.isSupersetOf((tensor.key_set() | local.included_) - local.excluded_) &&
         !tensor.key_set().has(c10::DispatchKey::Python);
}

inline bool needs_gradient(const at::Tensor& tensor) {
  return tensor.defined() && ((tensor.requires_grad() && c10::GradMode::is_enabled()) ||
                              tensor._fw_grad(/*level=*/0).defined());
}

// Whether a kernel of ours may stand in for all of the inner ops.
template <class... Tensors>
bool may_serve_whole(const Tensors&... tensors) {
  return serving() && (is_plain_cpu(tensors) && ...) && !(needs_gradient(tensors) || ...);
}

// Like Hooks, for the key CompositeImplicitAutograd.
struct CompositeHooks {
  explicit CompositeHooks(Hooks::Install install) { all().push_back(install); }

  static std::vector<Hooks::Install>& all() {
    static std::vector<Hooks::Install> installers;
    return installers;
  }
};

}  // namespace cliffless::adapter
