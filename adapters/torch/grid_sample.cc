// grid_sample, and our own op cliffless::warp_affine.
#include <ATen/core/Tensor.h>
#include <ATen/ops/affine_grid_generator.h>
#include <ATen/ops/grid_sampler_2d.h>
#include <ATen/ops/grid_sampler_2d_cpu_dispatch.h>

#include "ops/grid_sample/problem.h"
#include "serve.h"

namespace cliffless::adapter {
namespace {

struct SamplingOptions {
  int64_t mode, padding;
  bool align_corners;

  // The problem's input is set already.
  Refusal describe(GridSampleProblem& p, int64_t height, int64_t width) const {
    if (mode < 0 || mode > 2 || padding < 0 || padding > 2)
      return "the mode or the padding is unknown";
    p.interpolation = static_cast<Interpolation>(mode);
    p.padding = static_cast<Padding>(padding);
    p.align_corners = align_corners;
    p.output = planned({p.input.size[0], p.input.size[1], height, width}, p.input.dtype);
    return nullptr;
  }
};

struct GridSampleHook {
  const at::Tensor& input;
  const at::Tensor& grid;
  SamplingOptions options;

  static Op<GridSampleProblem>& op() { return grid_sample_op(); }

  at::Tensor stock(Purpose /*purpose*/) const {
    return at::cpu::grid_sampler_2d(input, grid, options.mode, options.padding,
                                    options.align_corners);
  }

  Refusal describe(GridSampleProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    p.grid = borrow(grid);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    return options.describe(p, p.grid.size[1], p.grid.size[2]);
  }

  at::Tensor allocate(GridSampleProblem& p, Purpose /*purpose*/) const {
    return adapter::allocate(p.output);
  }

  // Stock gathers every tap, and its threads share out the batch only.
  double stock_seconds(const GridSampleProblem& p) const {
    const int taps = sampling::taps_of(p.interpolation);
    const double seconds = static_cast<double>(p.output.elements() * taps * taps) * 2.2 * kCycle +
                           memory_seconds(bytes_of(p.output) + bytes_of(p.grid));
    return 1.5e-6 +
           seconds / static_cast<double>(std::min<int64_t>(workers_for(seconds), p.input.size[0]));
  }
};

at::Tensor sample(const at::Tensor& input, const at::Tensor& grid, int64_t mode, int64_t padding,
                  bool align_corners) {
  return serve(GridSampleHook{input, grid, {mode, padding, align_corners}});
}

const Hooks grid_sample_hooks([](torch::Library& aten) {
  aten.impl("grid_sampler_2d", TORCH_FN(sample));
});

// The definition, which also serves other devices and shape inference.
at::Tensor warp_through_grid(const at::Tensor& images, const at::Tensor& theta, c10::SymInt height,
                             c10::SymInt width, int64_t mode, int64_t padding, bool align_corners) {
  const at::Tensor grid = at::affine_grid_generator_symint(
      theta, {images.sym_size(0), images.sym_size(1), std::move(height), std::move(width)},
      align_corners);
  return at::grid_sampler_2d(images, grid, mode, padding, align_corners);
}

struct WarpHook {
  const at::Tensor& images;
  const at::Tensor& theta;
  int64_t height, width;
  SamplingOptions options;

  at::Tensor stock(Purpose /*purpose*/) const {
    return warp_through_grid(images, theta, height, width, options.mode, options.padding,
                             options.align_corners);
  }

  Refusal describe(GridSampleProblem& p) const {
    Borrower borrow;
    p.input = borrow(images);
    p.theta = borrow(theta);
    return borrow.refusal() != nullptr ? borrow.refusal() : options.describe(p, height, width);
  }

  at::Tensor allocate(GridSampleProblem& p, Purpose /*purpose*/) const {
    return adapter::allocate(p.output);
  }

  // Even a trial would build the grid that the caller asked us to avoid.
  double stock_seconds(const GridSampleProblem& /*problem*/) const { return kNever; }
};

// Whoever calls this has asked for our kernel, so it need not be enabled.
at::Tensor warp(const at::Tensor& images, const at::Tensor& theta, int64_t height, int64_t width,
                int64_t mode, int64_t padding, bool align_corners) {
  const WarpHook hook{images, theta, height, width, {mode, padding, align_corners}};
  return HookedCall(hook, warp_affine_op()).serve();
}

TORCH_LIBRARY_FRAGMENT(cliffless, library) {
  library.def(
      "warp_affine(Tensor images, Tensor theta, SymInt height, SymInt width, int mode, "
      "int padding, bool align_corners) -> Tensor");
  library.impl("warp_affine", c10::DispatchKey::CompositeExplicitAutograd,
               TORCH_FN(warp_through_grid));
  library.impl("warp_affine", c10::DispatchKey::CPU, TORCH_FN(warp));
}

}  // namespace
}  // namespace cliffless::adapter
