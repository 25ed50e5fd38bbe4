#include "ops/scan/problem.h"

#include "ops/checks.h"

namespace cliffless::scanning {

Refusal invalid(const ScanProblem& p) {
  if (p.dim < 0 || p.dim >= p.input.rank) return "the input has no such dimension";
  if (p.indices.present() != p.has_indices()) return "the outputs are not the function's";
  if (!same_shape(p.input, p.output) || (p.has_indices() && !same_shape(p.input, p.indices)))
    return "the shapes differ";
  const DType from = p.input.dtype, to = p.output.dtype;
  if (p.function == ScanProblem::kLogSumExp) return check_operands({&p.input, &p.output});
  if (p.has_indices()) return check_alike({&p.input, &p.output});
  // The host converts the input first.
  if (to == DType::kBool || (to != from && (is_half(to) || (is_float(from) && !is_float(to)))))
    return "converting to the result's dtype would round";
  return check_alike({&p.input});
}

void describe(const ScanProblem& p, Key& key) {
  describe_lines(key, ScanProblem::kNames[p.function], p.input, p.dim);
  if (p.output.dtype != p.input.dtype) key.word(" to=", name_of(p.output.dtype));
}

}  // namespace cliffless::scanning
