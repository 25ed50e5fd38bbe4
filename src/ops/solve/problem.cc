#include "ops/solve/problem.h"

#include "ops/checks.h"

namespace cliffless::solving {

Refusal invalid(const SolveProblem& p) {
  const int last = p.matrices.rank - 1;
  if (last < 2 || p.order() != p.matrices.size[last] || p.order() < 2 ||
      p.order() > SolveProblem::kLargest)
    return "it is for batches of square matrices from 2 x 2 to 4 x 4";
  if (p.sides.present() != (p.function == SolveProblem::kSolve) ||
      (p.sides.present() && !same_lines(p.matrices, p.sides, last)))
    return "the right-hand sides need the matrices' batch and rows";
  if (p.columns() > 64) return "there are many right-hand sides";
  if (is_half(p.matrices.dtype)) return "the dtype has 16 bits";
  return check_operands({&p.matrices, &p.sides, &p.output, &p.factors});
}

void describe(const SolveProblem& p, Key& key) {
  const int64_t count = p.matrices.elements() / (p.order() * p.order());
  key.word(" ", name_of(p.matrices.dtype))
      .word(" function=", SolveProblem::kNames[p.function])
      .numbers(" count=", {&count, 1}, Key::kAll)
      .number(" order=", p.order())
      .number(" columns=", p.columns());
}

void throw_singular() { throw Unavailable("a matrix is singular or not finite"); }

}  // namespace cliffless::solving
