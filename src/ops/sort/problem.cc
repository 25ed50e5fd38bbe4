#include "ops/sort/problem.h"

#include "ops/checks.h"

namespace cliffless::sorting {

Refusal invalid(const SortProblem& p) {
  if (p.dim < 0 || p.dim >= p.input.rank) return "the input has no such dimension";
  if (!same_lines(p.input, p.values, p.dim) || !same_shape(p.values, p.indices))
    return "the shapes differ";
  if (p.first_rank < 0 || p.ranks().end() > p.length()) return "a rank is out of range";
  if (p.function != SortProblem::kSort && p.input.dtype == DType::kBool) return "bool has no ranks";
  return check_alike({&p.input, &p.values});
}

void describe(const SortProblem& p, Key& key) {
  describe_lines(key, SortProblem::kNames[p.function], p.input, p.dim);
  key.flag(" unstable", !p.is_stable);
  if (p.function == SortProblem::kTopK) key.numbers(" k=", {&p.values.size[p.dim], 1}, Key::kAll);
}

lines::Job job_of(const SortProblem& p, DType dtype, DType index, lines::Lanes lanes,
                  double cycles) {
  return {p.input.rank - 1,
          {{{lines::line_last(p.input, p.dim), dtype},
            {lines::line_last(p.values, p.dim), dtype, lines::Use::kWrite},
            {lines::line_last(p.indices, p.dim), index, lines::Use::kWrite}}},
          lanes,
          cycles};
}

}  // namespace cliffless::sorting
