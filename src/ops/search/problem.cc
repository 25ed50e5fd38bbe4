#include "ops/search/problem.h"

#include "ops/checks.h"

namespace cliffless::searching {

Refusal invalid(const SearchProblem& p) {
  if (p.list.rank != 1 || !is_contiguous(p.list)) return "the list is not a contiguous vector";
  if (!same_shape(p.input, p.output)) return "the shapes differ";
  if (p.input.dtype == DType::kBool) return "bool is not searched";
  return check_alike({&p.input, &p.list});
}

void describe(const SearchProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .word(" function=", SearchProblem::kNames[p.function])
      .shape(" x=", p.input, Key::kAll)
      .shape(" list=", p.list, Key::kAll)
      .word(" layout=", layout_class(p.input));
}

}  // namespace cliffless::searching
