// Inverses, determinants and linear systems, for batches of matrices up to 4 x 4.
#pragma once

#include "ops/common.h"

namespace cliffless {

// The batch has any number of dimensions. An algorithm throws Unavailable for a matrix that is not
// finite, or that may be singular where that is an error.
struct SolveProblem {
  enum Function : uint8_t { kInverse, kDeterminant, kSolve };
  static constexpr const char* kNames[] = {"inv", "det", "solve"};
  static constexpr int kLargest = 4;

  Function function = kInverse;
  View matrices;
  View sides;   // of kSolve: the right-hand sides, as columns
  View output;  // the shape of the matrices, of their batch, or of the sides
  // Optional: what LAPACK's getrf gives, which PyTorch keeps for the gradient.
  View factors, pivots;
  bool factors_transposed = false;  // whether those are of the transposed matrices

  int batch_rank() const { return matrices.rank - 2; }
  int64_t order() const { return matrices.size[batch_rank()]; }
  // Of the solution.
  int64_t columns() const { return function == kDeterminant ? 0 : output.size[output.rank - 1]; }
};

namespace solving {

Refusal invalid(const SolveProblem& problem);
void describe(const SolveProblem& problem, Key& key);
[[noreturn]] void throw_singular();
Algorithm<SolveProblem> lanes();
Terms exact(const SolveProblem& problem, int output, int64_t place);
void reference(const SolveProblem& problem);

}  // namespace solving
}  // namespace cliffless
