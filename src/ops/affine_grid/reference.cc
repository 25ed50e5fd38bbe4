#include "core/element.h"
#include "ops/affine_grid/algorithms.h"
#include "ops/affine_grid/problem.h"

namespace cliffless::affine {

void reference(const AffineGridProblem& p) {
  const int axes = p.grid.rank - 2;
  for (int64_t i = 0; i < p.grid.elements(); ++i) {
    double point[4];  // x, y, (z,) 1
    int64_t rest = i / axes;
    for (int a = 0; a < axes; ++a) {
      const int64_t count = p.grid.size[axes - a];
      point[a] = base_coordinate<double>(rest % count, count, p.align_corners);
      rest /= count;
    }
    point[axes] = 1;
    const int64_t row = rest * p.theta.stride[0] + i % axes * p.theta.stride[1];
    double sum = 0;
    for (int a = 0; a <= axes; ++a) sum += point[a] * read(p.theta, row + a * p.theta.stride[2]);
    write(p.grid, i, sum);
  }
}

}  // namespace cliffless::affine
