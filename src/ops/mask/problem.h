// nonzero and masked_select: both list the elements that a mask selects.
#pragma once

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::masking {

Refusal invalid(const NonzeroProblem& problem);
Refusal invalid(const MaskedSelectProblem& problem);
void describe(const NonzeroProblem& problem, Key& key);
void describe(const MaskedSelectProblem& problem, Key& key);

// The result for `count` selected elements.
View allocate_result(const NonzeroProblem& problem, int64_t count);
View allocate_result(const MaskedSelectProblem& problem, int64_t count);

// The input's dimensions before, under and after the mask, each merged.
struct MaskedDims {
  explicit MaskedDims(const MaskedSelectProblem& problem);
  View outer, masked, inner;
};

}  // namespace cliffless::masking
