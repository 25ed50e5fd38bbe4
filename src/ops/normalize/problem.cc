#include "ops/normalize/problem.h"

#include "ops/checks.h"

namespace cliffless::normalizing {

Refusal invalid(const NormalizeProblem& p) {
  using enum NormalizeProblem::Function;
  if (p.dim < 0 || p.dim >= p.input.rank) return "the input has no such dimension";
  if (p.gradient.present() != p.is_backward()) return "the operands are not the function's";
  if (!same_shape(p.input, p.output) || (p.is_backward() && !same_shape(p.input, p.gradient)))
    return "the shapes differ";
  for (const View* vector : {&p.weight, &p.bias, &p.weight_gradient, &p.bias_gradient}) {
    if (!absent_or_vector_of(*vector, p.input.size[p.dim]))
      return "a parameter has the wrong shape";
  }
  for (const View* statistic : {&p.mean, &p.scale}) {
    if (statistic->present() != (p.function == kLayerNorm || p.function == kLayerNormBackward) ||
        (statistic->present() && !same_shape(*statistic, p.input.sliced(p.dim, 0, 1))))
      return "a statistic is missing or has the wrong shape";
  }
  return check_operands({&p.input, &p.gradient, &p.output});
}

void describe(const NormalizeProblem& p, Key& key) {
  describe_lines(key, NormalizeProblem::kNames[p.function], p.input, p.dim)
      .flag(" weight", p.weight.present());
}

}  // namespace cliffless::normalizing
