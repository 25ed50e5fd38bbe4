// Looks for each element in one list of values.
#pragma once

#include "ops/common.h"

namespace cliffless {

struct SearchProblem {
  // The first two count the list's values that are less, or not greater. Their list ascends, and an
  // algorithm throws Unavailable if it does not.
  enum Function : uint8_t { kLeft, kRight, kIsIn, kIsNotIn };
  static constexpr const char* kNames[] = {"left", "right", "isin", "isin_inverted"};

  Function function = kLeft;
  View input;
  View list;    // contiguous
  View output;  // int32 or int64, or bool

  bool tests_membership() const { return function >= kIsIn; }
};

namespace searching {

Refusal invalid(const SearchProblem& problem);
void describe(const SearchProblem& problem, Key& key);
Algorithm<SearchProblem> tree();
void reference(const SearchProblem& problem);

}  // namespace searching
}  // namespace cliffless
