// The taps are those of ops/grid_sample/reference.cc, without `where` or `round`, which the lazy
// device lacks.
#include <ATen/ops/cat.h>

#include <numeric>

#include "core/integer.h"
#include "lowering/lowering.h"
#include "lowering/stencil.h"
#include "ops/grid_sample/problem.h"

namespace cliffless::adapter::lowering {
namespace {

// The taps along one dimension of the input.
class SamplingAxis {
 public:
  SamplingAxis(const GridSampleProblem& problem, int dim, bool slopes)
      : p_(problem),
        size_(real(problem.input.size[dim])),
        scale_((problem.align_corners ? size_ - 1 : size_) / 2),
        slopes_(slopes) {}

  std::vector<Tap> taps(const at::Tensor& coordinate) const {
    at::Tensor x = coordinate.add(1).mul(scale_);
    if (!p_.align_corners) x = x.sub(0.5);
    if (p_.interpolation == Interpolation::kBicubic) return cubic(x);
    if (sampling::axes_of(p_) == 3) x = made_finite(x);
    if (p_.interpolation == Interpolation::kNearest) return {{rounded(padded(x, false).value)}};
    const auto [inside, slope] = padded(x, slopes_);
    const at::Tensor below = inside.floor(), fraction = inside.sub(below);
    return {{below, fraction.neg().add(1), slopes_ ? slope.neg() : slope},
            {below.add(1), fraction, slope}};
  }

 private:
  struct Sloped {
    at::Tensor value, slope;
  };

  at::Tensor made_finite(const at::Tensor& x) const {
    const double stand_in = p_.padding == Padding::kZeros ? size_ + 1 : size_ - 1;
    at::Tensor number = x.masked_fill(x.ne(x), stand_in);
    if (p_.padding == Padding::kBorder) return number;
    return number.masked_fill(number.abs().eq(kNever), stand_in);
  }

  // The slope is by the grid's coordinate.
  Sloped padded(at::Tensor x, bool with_slope) const {
    at::Tensor slope = with_slope ? zeros(x.sizes(), x).add(scale_) : at::Tensor();
    if (p_.padding == Padding::kZeros) return {x, slope};
    if (p_.padding == Padding::kReflection && scale_ > 0) {
      const double low = p_.align_corners ? 0 : -0.5, period = 4 * scale_;
      const at::Tensor distance = x.sub(low).abs();
      const at::Tensor folded = distance.sub(distance.div(period).floor().mul(period));
      if (with_slope) slope = slope.masked_fill(x.lt(low).ne(folded.gt(period / 2)), -scale_);
      x = folded.minimum(folded.neg().add(period)).add(low);
    }
    x = x.masked_fill(x.ne(x), 0);
    if (with_slope) slope = slope.masked_fill(x.le(0), 0).masked_fill(x.ge(size_ - 1), 0);
    return {x.clamp(0, size_ - 1), slope};
  }

  // Ties go to the even neighbour.
  static at::Tensor rounded(const at::Tensor& x) {
    const at::Tensor below = x.floor(), fraction = x.sub(below);
    const at::Tensor odd = below.sub(below.mul(0.5).floor().mul(2));
    return below.add(odd.masked_fill(fraction.gt(0.5), 1).masked_fill(fraction.lt(0.5), 0));
  }

  std::vector<Tap> cubic(const at::Tensor& x) const {
    constexpr double kA = sampling::kCubicA;
    const at::Tensor below = x.floor(), fraction = x.sub(below);
    std::vector<Tap> taps;
    for (int i = -1; i <= 2; ++i) {
      const at::Tensor d = i < 1 ? fraction.sub(i) : fraction.neg().add(i);
      const bool far = i == -1 || i == 2;
      Tap tap{padded(below.add(i), false).value,
              far ? d.sub(5).mul(d).add(8).mul(d).sub(4).mul(kA)
                  : d.mul(kA + 2).sub(kA + 3).mul(d).mul(d).add(1)};
      if (slopes_) {
        tap.slope = (far ? d.mul(3).sub(10).mul(d).add(8).mul(kA)
                         : d.mul(3 * (kA + 2)).sub(2 * (kA + 3)).mul(d))
                        .mul(i < 1 ? scale_ : -scale_);
      }
      taps.push_back(tap);
    }
    return taps;
  }

  const GridSampleProblem& p_;
  double size_, scale_;
  bool slopes_;
};

// The axes follow in the order of the grid's coordinates.
Stencil stencil_of(const GridSampleProblem& p, const at::Tensor& grid, bool slopes) {
  const int last = p.input.rank - 1;
  std::vector<double> images(p.input.size[0]);
  std::iota(images.begin(), images.end(), 0.0);
  const at::Tensor wide = widened(grid);
  Stencil stencil(p.input);
  stencil.add(0, {{constant_along(images, 0, grid.dim(), grid.device(), at::kLong)}});
  for (int dim = last; dim >= 2; --dim)
    stencil.add(dim, SamplingAxis(p, dim, slopes).taps(picked(wide, last, last - dim)));
  return stencil;
}

}  // namespace

at::Tensor grid_sample(const GridSampleProblem& p, const at::Tensor& input,
                       const at::Tensor& grid) {
  return finished(moved(stencil_of(p, grid, false).blend(input), input.dim() - 1, 1), input);
}

std::tuple<at::Tensor, at::Tensor> grid_sample_backward(const GridSampleBackwardProblem& p,
                                                        const at::Tensor& gradient,
                                                        const at::Tensor& input,
                                                        const at::Tensor& grid) {
  const int64_t last = input.dim() - 1;
  const bool slopes = p.grad_grid.present() && p.forward.interpolation != Interpolation::kNearest;
  const Stencil stencil = stencil_of(p.forward, grid, slopes);
  const at::Tensor by_point = widened(moved(gradient, 1, last));
  return {p.grad_input.present() ? finished(stencil.spread(by_point), input) : at::Tensor(),
          finished(slopes ? at::cat(stencil.derivatives(input, by_point), last)
                          : zeros(grid.sizes(), grid),
                   grid)};
}

}  // namespace cliffless::adapter::lowering
