#include "core/element.h"
#include "ops/affine_grid/problem.h"

namespace cliffless::affine {

Terms exact(const AffineGridProblem& p, int /*output*/, int64_t place) {
  const int axes = p.grid.rank - 2;
  double point[4];  // x, y, (z,) 1
  int64_t rest = place / axes;
  for (int a = 0; a < axes; ++a) {
    const int64_t count = p.grid.size[axes - a];
    point[a] = base_coordinate<double>(rest % count, count, p.align_corners);
    rest /= count;
  }
  point[axes] = 1;
  const int64_t row = rest * p.theta.stride[0] + place % axes * p.theta.stride[1];
  Terms terms;
  for (int a = 0; a <= axes; ++a) terms += point[a] * read(p.theta, row + a * p.theta.stride[2]);
  return terms;
}

void reference(const AffineGridProblem& p) {
  for (int64_t i = 0; i < p.grid.elements(); ++i) write(p.grid, i, exact(p, 0, i).sum);
}

}  // namespace cliffless::affine
