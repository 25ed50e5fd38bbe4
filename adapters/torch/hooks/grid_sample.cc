// grid_sample and its gradients, and our own op cliffless::warp_affine.
#include <ATen/ops/affine_grid_generator.h>
#include <ATen/ops/grid_sampler_2d.h>
#include <ATen/ops/zeros.h>

#include "device.h"
#include "ops/grid_sample/problem.h"
#include "precision.h"

namespace cliffless::adapter {
namespace {

// Only newer releases have it.
bool stock_has_bicubic_volumes() {
  static const bool has = [] {
    const at::DisableRecordFunctionGuard unseen;
    try {
      at::cpu::grid_sampler_3d(at::detail::empty_cpu({0, 1, 1, 1, 1}, at::kFloat),
                               at::detail::empty_cpu({0, 1, 1, 1, 3}, at::kFloat), 2, 0, false);
      return true;
    } catch (const c10::Error&) {
      return false;
    }
  }();
  return has;
}

struct SamplingOptions {
  int64_t mode, padding;
  bool align_corners;

  // The problem's input is set already. `size` is the output's, without batch and channels.
  Refusal describe(GridSampleProblem& p, at::IntArrayRef size) const {
    if (mode < 0 || mode > 2 || padding < 0 || padding > 2)
      return "the mode or the padding is unknown";
    if (mode == 2 && size.size() == 3 && !stock_has_bicubic_volumes())
      return "this torch has no bicubic mode for volumes";
    p.interpolation = static_cast<Interpolation>(mode);
    p.padding = static_cast<Padding>(padding);
    p.align_corners = align_corners;
    p.output = planned_like(p.input, size);
    return nullptr;
  }
};

// Stock's threads share out the batch only. It gathers every tap of an image, and is scalar on
// volumes.
StockWork stock_sampling_work(const GridSampleProblem& p, double cycles_per_tap) {
  if (size_of(p.input.dtype) == 2) cycles_per_tap *= 3;  // it converts each value by itself
  return {.cycles = real(p.output.elements() * sampling::footprint_of(p)) * cycles_per_tap,
          .bytes = bytes_of(p.output) + bytes_of(p.grid),
          .start = 1e-6,
          .pieces = p.input.size[0]};
}

template <int kAxes>
struct GridSampleHook {
  const at::Tensor& input;
  const at::Tensor& grid;
  SamplingOptions options;

  static Op<GridSampleProblem>& op() { return grid_sample_op(); }
  Fingerprint fingerprint() const {
    return Fingerprint(kAxes, input, grid, options.mode, options.padding, options.align_corners);
  }

  at::Tensor stock(Purpose /*purpose*/) const {
    const auto kernel = kAxes == 2 ? &at::cpu::grid_sampler_2d : &at::cpu::grid_sampler_3d;
    return kernel(input, grid, options.mode, options.padding, options.align_corners);
  }

  Refusal describe(GridSampleProblem& p) const {
    Borrower borrow;
    p.input = borrow(input);
    p.grid = borrow(grid);
    if (borrow.refusal() != nullptr) return borrow.refusal();
    if (p.input.rank != kAxes + 2) return "the input's dimensions are not the op's";
    return options.describe(p, {&p.grid.size[1], kAxes});
  }

  at::Tensor lower(const GridSampleProblem& p) const {
    return lowering::grid_sample(p, input, grid);
  }

  StockWork stock_work(const GridSampleProblem& p) const {
    return stock_sampling_work(p, kAxes == 2 ? 2.2 : 4);
  }
};

template <int kAxes>
struct GridSampleBackwardHook {
  const at::Tensor& gradient;
  GridSampleHook<kAxes> forward;
  std::array<bool, 2> wanted;

  static Op<GridSampleBackwardProblem>& op() { return grid_sample_backward_op(); }
  Fingerprint fingerprint() const { return Fingerprint(gradient, forward.fingerprint(), wanted); }

  Pair plain() const {
    const auto kernel =
        kAxes == 2 ? &at::cpu::grid_sampler_2d_backward : &at::cpu::grid_sampler_3d_backward;
    const auto [mode, padding, align_corners] = forward.options;
    return kernel(gradient, forward.input, forward.grid, mode, padding, align_corners, wanted);
  }

  // Stock computes the grid's gradient even if it is not wanted. It is dropped, for results to
  // compare.
  Pair stock(Purpose /*purpose*/) const {
    const auto [of_input, of_grid] = plain();
    return {of_input, wanted[1] ? of_grid : at::Tensor()};
  }

  Refusal describe(GridSampleBackwardProblem& p) const {
    if (const Refusal reason = forward.describe(p.forward)) return reason;
    Borrower borrow;
    p.forward.output = borrow(gradient);
    if (wanted[0]) p.grad_input = planned(forward.input.sizes(), p.forward.input.dtype);
    if (wanted[1]) p.grad_grid = planned(forward.grid.sizes(), p.forward.input.dtype);
    return borrow.refusal();
  }

  Pair allocate(GridSampleBackwardProblem& p, Purpose /*purpose*/) const {
    return {adapter::allocate(p.grad_input), adapter::allocate(p.grad_grid)};
  }

  Pair lower(const GridSampleBackwardProblem& p) const {
    return lowering::grid_sample_backward(p, gradient, forward.input, forward.grid);
  }

  StockWork stock_work(const GridSampleBackwardProblem& p) const {
    StockWork work = stock_sampling_work(p.forward, p.grad_input.present() ? 7 : 4);
    work.other_bytes = bytes_of(p.grad_input);
    return work;
  }
};

template <int kAxes>
Pair sample_backward(const at::Tensor& gradient, const at::Tensor& input, const at::Tensor& grid,
                     int64_t mode, int64_t padding, bool align_corners,
                     std::array<bool, 2> wanted) {
  const GridSampleBackwardHook<kAxes> hook{
      gradient, {input, grid, {mode, padding, align_corners}}, wanted};
  if (!serving()) return hook.plain();
  auto [of_input, of_grid] = serve(hook);
  // Compiled programs expect a tensor here either way.
  return {of_input, of_grid.defined() ? of_grid : at::zeros(grid.sizes(), grid.options())};
}

const Hooks grid_sample_hooks([](torch::Library& aten) {
  hook_everywhere<at::_ops::grid_sampler_2d, GridSampleHook<2>>(aten);
  hook_everywhere<at::_ops::grid_sampler_3d, GridSampleHook<3>>(aten);
  aten.impl("grid_sampler_2d_backward", TORCH_FN(sample_backward<2>));
  aten.impl("grid_sampler_3d_backward", TORCH_FN(sample_backward<3>));
  hook_devices<at::_ops::grid_sampler_2d_backward, SameArguments<GridSampleBackwardHook<2>>>();
  hook_devices<at::_ops::grid_sampler_3d_backward, SameArguments<GridSampleBackwardHook<3>>>();
});

// The definition, which also serves other devices and shape inference.
at::Tensor warp_through_grid(const at::Tensor& images, const at::Tensor& theta, c10::SymInt height,
                             c10::SymInt width, int64_t mode, int64_t padding, bool align_corners) {
  // Our kernels keep the images' dtype under autocast, so this does too.
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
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
    return borrow.refusal() != nullptr ? borrow.refusal() : options.describe(p, {height, width});
  }

  void cuda_flags(Key& key) const { key.flag(" tf32", cuda_multiplies_in_tf32()); }

  // Even a trial would build the grid that the caller asked us to avoid.
  StockWork stock_work(const GridSampleProblem& /*problem*/) const { return {kNever}; }
};

// Whoever calls this has asked for our kernel, so it need not be enabled.
at::Tensor warp(const at::Tensor& images, const at::Tensor& theta, int64_t height, int64_t width,
                int64_t mode, int64_t padding, bool align_corners) {
  const WarpHook hook{images, theta, height, width, {mode, padding, align_corners}};
  return HookedCall(hook, warp_affine_op()).serve();
}

at::Tensor warp_on_device(const at::Tensor& images, const at::Tensor& theta, c10::SymInt height,
                          c10::SymInt width, int64_t mode, int64_t padding, bool align_corners) {
  const auto stock = [&] {
    return warp_through_grid(images, theta, height, width, mode, padding, align_corners);
  };
  if (!serving() || gpu_row(warp_affine_op(), images.device()) == kNoCandidate ||
      !plain::is_known(images) || !plain::is_known(height) || !plain::is_known(width) ||
      images.key_set().has(c10::DispatchKey::Python)) {
    return stock();
  }
  const WarpHook hook{images,
                      theta,
                      plain::value_of(height),
                      plain::value_of(width),
                      {mode, padding, align_corners}};
  return GpuCall(hook, warp_affine_op(), images.device(), FunctionRef<at::Tensor()>(stock)).serve();
}

TORCH_LIBRARY_FRAGMENT(cliffless, library) {
  library.def(
      "warp_affine(Tensor images, Tensor theta, SymInt height, SymInt width, int mode, "
      "int padding, bool align_corners) -> Tensor");
  library.impl("warp_affine", c10::DispatchKey::CompositeExplicitAutograd,
               TORCH_FN(warp_on_device));
  library.impl("warp_affine", c10::DispatchKey::CPU, TORCH_FN(warp));
}

}  // namespace
}  // namespace cliffless::adapter
