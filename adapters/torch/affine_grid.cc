#include <ATen/core/Tensor.h>
#include <ATen/ops/affine_grid_generator_compositeexplicitautograd_dispatch.h>

#include "serve.h"

namespace cliffless::adapter {
namespace {

struct AffineGridHook {
  const at::Tensor& theta;
  at::IntArrayRef size;
  bool align_corners;

  static Op<AffineGridProblem>& op() { return affine_grid_op(); }

  at::Tensor stock(Purpose /*purpose*/) const {
    return at::compositeexplicitautograd::affine_grid_generator(theta, size, align_corners);
  }

  Refusal describe(AffineGridProblem& p) const {
    if (size.size() != 4 && size.size() != 5) return "the size needs 4 or 5 values";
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

  // Stock fills a base grid one coordinate at a time, then multiplies it by theta.
  double stock_seconds(const AffineGridProblem& p) const {
    return 20e-6 + threaded(6 * memory_seconds(bytes_of(p.grid)));
  }
};

at::Tensor generate_grid(const at::Tensor& theta, at::IntArrayRef size, bool align_corners) {
  return serve(AffineGridHook{theta, size, align_corners});
}

const Hooks affine_grid_hooks([](torch::Library& aten) {
  aten.impl("affine_grid_generator", TORCH_FN(generate_grid));
});

}  // namespace
}  // namespace cliffless::adapter
