// nonzero and masked_select: both list the elements that a mask selects.
#pragma once

#include "ops/common.h"

namespace cliffless::masking {

Refusal invalid(const NonzeroProblem& problem);
Refusal invalid(const MaskedSelectProblem& problem);
void describe(const NonzeroProblem& problem, Key& key);
void describe(const MaskedSelectProblem& problem, Key& key);

// The result for `count` selected elements.
View allocate_result(const NonzeroProblem& problem, int64_t count, bool row_major = false);
View allocate_result(const MaskedSelectProblem& problem, int64_t count);

// The input's dimensions before, under and after the mask, each merged.
struct MaskedDims {
  explicit MaskedDims(const MaskedSelectProblem& problem);
  View outer, masked, inner;
};

Algorithm<NonzeroProblem> nonzero_bits();
Algorithm<MaskedSelectProblem> select_bits();
gpu::Method<NonzeroProblem> nonzero_on_gpu();
void reference(const NonzeroProblem& problem);
void reference(const MaskedSelectProblem& problem);

}  // namespace cliffless::masking
