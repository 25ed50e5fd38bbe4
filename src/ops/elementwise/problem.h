// Copies, arithmetic, comparisons and choices, element by element.
#pragma once

#include "cliffless/view.h"
#include "select/op.h"

namespace cliffless {

enum class Function : uint8_t {
  kCopy,
  kAdd,  // a + alpha * b
  kMultiply,
  kDivide,
  kFmod,
  kRemainder,
  kWhere,  // condition ? a : b
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
};

// All views have the output's shape, with stride 0 where they repeat. An input is the output
// itself, or does not overlap it.
struct ElementwiseProblem {
  Function function = Function::kCopy;
  DType common = DType::kFloat32;  // what a and b are converted to; a copy's is the output's
  View a, b, condition;
  View output;  // bool for a comparison, and otherwise `common`
  double alpha = 1;
};

namespace elementwise {

constexpr bool compares(Function function) { return function >= Function::kEqual; }

Refusal invalid(const ElementwiseProblem& problem);
void describe(const ElementwiseProblem& problem, Key& key);

Algorithm<ElementwiseProblem> tiled();
void reference(const ElementwiseProblem& problem);

}  // namespace elementwise
}  // namespace cliffless
