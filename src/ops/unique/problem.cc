#include "ops/unique/problem.h"

#include "ops/checks.h"

namespace cliffless::distinct {

Refusal invalid(const UniqueProblem& p) {
  if (p.input.rank != 2 || !is_contiguous(p.input)) return "the input is not a contiguous matrix";
  if (!absent_or_vector_of(p.inverse, p.input.size[0])) return "the inverse has the wrong shape";
  if (p.input.dtype == DType::kBool) return "bool needs no sort";
  return check_alike({&p.input});
}

void describe(const UniqueProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, 1)
      .flag(" inverse", p.inverse.present());
}

}  // namespace cliffless::distinct
