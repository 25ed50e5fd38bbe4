#pragma once

#include "ops/common.h"

namespace cliffless::matrices {

Refusal invalid(const MatmulProblem& problem);
void describe(const MatmulProblem& problem, Key& key);

// The form in which the algorithms see a problem: every view has three dimensions, and an addend
// that does not count is absent.
MatmulProblem batched(const MatmulProblem& problem);

// The batched problem that gives the same output, read as its transpose.
MatmulProblem transposed(const MatmulProblem& problem);

// The batched problem, or its transpose: the one whose `a` has fewer rows.
inline MatmulProblem oriented(const MatmulProblem& p) {
  return p.a.size[p.a.rank - 2] <= p.b.size[p.b.rank - 1] ? batched(p) : transposed(p);
}

inline Refusal refuse_integers(const MatmulProblem& problem) {
  return is_float(problem.a.dtype) ? nullptr : "the factors are integers";
}

Algorithm<MatmulProblem> packed();
Algorithm<MatmulProblem> packed_transposed();
Algorithm<MatmulProblem> dots();
Algorithm<MatmulProblem> rows();
Algorithm<MatmulProblem> packed_pairs();
Algorithm<MatmulProblem> lanes();
Algorithm<MatmulProblem> integers();
Terms exact(const MatmulProblem& problem, int output, int64_t place);
void reference(const MatmulProblem& problem);

}  // namespace cliffless::matrices
