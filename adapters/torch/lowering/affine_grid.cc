// Sums of products rather than a matrix product, which some devices round to 16 bits.
#include <ATen/ops/cat.h>

#include <numeric>

#include "lowering/lowering.h"
#include "lowering/shapes.h"
#include "ops/affine_grid/problem.h"

namespace cliffless::adapter::lowering {
namespace {

// The coordinates of the points along one dimension of a grid of these sizes.
at::Tensor base_along(at::IntArrayRef grid, int64_t dim, bool align_corners,
                      const at::Tensor& like) {
  std::vector<double> values(grid[dim]);
  for (int64_t i = 0; i < grid[dim]; ++i) {
    values[i] = like.scalar_type() == at::kDouble
                    ? affine::base_coordinate<double>(i, grid[dim], align_corners)
                    : affine::base_coordinate<float>(i, grid[dim], align_corners);
  }
  return constant_along(values, dim, std::ssize(grid), like.device(), like.scalar_type());
}

}  // namespace

at::Tensor affine_grid(const AffineGridProblem& p, const at::Tensor& theta) {
  const Sizes sizes = sizes_of(p.grid);
  const int64_t axes = sizes.back();
  const at::Tensor wide = widened(theta);
  Sizes per_image = sizes;
  std::fill_n(per_image.begin() + 1, axes, 1);
  const auto column = [&](int64_t j) { return reshaped(picked(wide, 2, j), per_image); };
  at::Tensor grid;
  for (int64_t j = 0; j < axes; ++j)
    accumulate(grid, column(j).mul(base_along(sizes, axes - j, p.align_corners, wide)));
  return finished(grid.add(column(axes)), theta);
}

at::Tensor affine_grid_backward(const at::Tensor& gradient, bool align_corners) {
  const int64_t axes = gradient.dim() - 2;
  const at::Tensor wide = widened(gradient);
  Sizes spatial(axes);
  std::iota(spatial.begin(), spatial.end(), 1);
  std::vector<at::Tensor> columns;
  for (int64_t j = 0; j <= axes; ++j) {
    const at::Tensor terms =
        j < axes ? wide.mul(base_along(wide.sizes(), axes - j, align_corners, wide)) : wide;
    columns.push_back(reshaped(terms.sum(spatial), {wide.size(0), axes, 1}));
  }
  return finished(at::cat(columns, 2), gradient);
}

}  // namespace cliffless::adapter::lowering
