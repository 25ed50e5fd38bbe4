// The elements that a stable sort along one dimension puts at some ranks, and their indices. NaN is
// larger than any number.
#pragma once

#include "engines/lines/lines.h"
#include "ops/common.h"

namespace cliffless {

struct SortProblem {
  // A median is its line's first NaN, if there is one.
  enum Function : uint8_t { kSort, kTopK, kKthValue, kMedian };
  static constexpr const char* kNames[] = {"sort", "topk", "kthvalue", "median"};

  Function function = kSort;
  int dim = 0;
  View input;
  View values, indices;  // their size along `dim` is the number of ranks; indices are int64
  int64_t first_rank = 0;
  bool descending = false;
  bool is_stable = true;  // if not, a sort leaves equal elements as libstdc++'s std::sort does

  int64_t length() const { return input.size[dim]; }
  Range ranks() const { return {first_rank, values.size[dim]}; }
};

namespace sorting {

Refusal invalid(const SortProblem& problem);
void describe(const SortProblem& problem, Key& key);
// The input, the values and the indices, in these dtypes.
lines::Job job_of(const SortProblem& problem, DType dtype, DType index, lines::Lanes lanes,
                  double cycles);

// With one more rank on each side, which shows whether a tie reaches beyond them.
inline Range guarded_ranks(const SortProblem& p) {
  const int64_t first = std::max<int64_t>(p.first_rank - 1, 0);
  return {first, std::min(p.ranks().end() + 1, p.length()) - first};
}

// Turns the result of a stable sort into the problem's, if that is not stable.
void reorder_ties(const SortProblem& problem);

Algorithm<SortProblem> network();
Algorithm<SortProblem> radix();
Algorithm<SortProblem> select();
void reference(const SortProblem& problem);

}  // namespace sorting
}  // namespace cliffless
