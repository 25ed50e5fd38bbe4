#include "ops/gather/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::gathering {

View origins_of(const GatherProblem& p) {
  View origins = p.input;
  origins.size[p.dim] = p.output.size[p.dim];
  origins.stride[p.dim] = 0;
  return origins;
}

Refusal invalid(const GatherProblem& p) {
  if (p.dim < 0 || p.dim >= p.input.rank) return "the input has no such dimension";
  if (p.indices.dtype < DType::kInt32) return "the indices must be int32 or int64";
  if (!same_shape(p.indices, p.output) || !same_shape(origins_of(p), p.output))
    return "the shapes differ";
  return check_alike({&p.input, &p.output});
}

void describe(const GatherProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, ~(1U << p.dim))
      .number(" dim=", p.dim)
      .numbers(" count=", {&p.output.size[p.dim], 1}, Key::kAll)
      .word(" layout=", layout_class(p.input))
      .word(" index_layout=", layout_class(p.indices))
      .flag(" indexing", p.from_end);
}

}  // namespace cliffless::gathering
