#include <ATen/ops/affine_grid_generator_backward_compositeimplicitautograd_dispatch.h>
#include <ATen/ops/affine_grid_generator_compositeexplicitautograd_dispatch.h>

#include "device.h"
#include "precision.h"

namespace cliffless::adapter {
namespace {

bool is_autocast_on(const at::Tensor& tensor) {
  const c10::DispatchKeySet keys = tensor.key_set() & c10::autocast_dispatch_keyset;
  return !(keys - c10::impl::tls_local_dispatch_key_set().excluded_).empty();
}

struct AffineGridHook {
  const at::Tensor& theta;
  at::IntArrayRef size;
  bool align_corners;

  static Op<AffineGridProblem>& op() { return affine_grid_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(theta, size, align_corners, is_autocast_on(theta));
  }

  at::Tensor stock(Purpose /*purpose*/) const {
    return at::compositeexplicitautograd::affine_grid_generator(theta, size, align_corners);
  }

  Refusal describe(AffineGridProblem& p) const {
    if (size.size() != 4 && size.size() != 5) return "the size needs 4 or 5 values";
    // Stock's is a matrix product, which autocast computes in 16 bits.
    if (is_autocast_on(theta)) return "autocast is on";
    Borrower borrow;
    p.theta = borrow(theta);
    p.grid = size.size() == 4 ? planned({size[0], size[2], size[3], 2}, p.theta.dtype)
                              : planned({size[0], size[2], size[3], size[4], 3}, p.theta.dtype);
    p.align_corners = align_corners;
    return borrow.refusal();
  }

  at::Tensor allocate(AffineGridProblem& p, Purpose /*purpose*/) const {
    return adapter::allocate(p.grid);
  }

  at::Tensor lower(const AffineGridProblem& p) const { return lowering::affine_grid(p, theta); }

  void cuda_flags(Key& key) const { key.flag(" tf32", cuda_multiplies_in_tf32()); }

  // Stock fills a base grid one coordinate at a time, then multiplies it by theta.
  StockWork stock_work(const AffineGridProblem& p) const {
    return {.cycles = 0, .bytes = bytes_of(p.grid), .passes = 6, .start = 20e-6};
  }
};

// Stock's is a composition above autograd, with the same views that fail on the lazy device.
at::Tensor lazy_theta_gradient(const at::Tensor& gradient, c10::SymIntArrayRef size,
                               bool align_corners) {
  if (serving() && !affine_grid_op().excluded && gradient.dim() == std::ssize(size) &&
      gradient.size(-1) == gradient.dim() - 2 && gradient.numel() > 0) {
    return lowering::affine_grid_backward(gradient, align_corners);
  }
  return at::compositeimplicitautograd::affine_grid_generator_backward_symint(gradient, size,
                                                                              align_corners);
}

const Hooks affine_grid_hooks([](torch::Library& aten) {
  hook_everywhere<at::_ops::affine_grid_generator, AffineGridHook>(aten);
  static auto* const lazy = new torch::Library(torch::Library::IMPL, "aten",
                                               c10::DispatchKey::AutogradLazy, __FILE__, __LINE__);
  lazy->impl("affine_grid_generator_backward", TORCH_FN(lazy_theta_gradient));
});

}  // namespace
}  // namespace cliffless::adapter
