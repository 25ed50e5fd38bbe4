#include "ops/affine_grid/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::affine {

Refusal invalid(const AffineGridProblem& p) {
  const int axes = p.grid.rank - 2;
  if ((axes != 2 && axes != 3) || p.grid.size[axes + 1] != axes) {
    return "the grid must be N x H x W x 2 or N x D x H x W x 3";
  }
  if (!has_shape(p.theta, {p.grid.size[0], axes, axes + 1}))
    return "theta must be N x 2 x 3 for images or N x 3 x 4 for volumes";
  if (const Refusal reason = check_operands({&p.theta, &p.grid})) return reason;
  return is_contiguous(p.grid) ? nullptr : "the grid must be contiguous";
}

void describe(const AffineGridProblem& p, Key& key) {
  key.word(" ", name_of(p.theta.dtype)).shape(" grid=", p.grid, Key::kAll);
}

}  // namespace cliffless::affine
