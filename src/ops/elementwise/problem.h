// Copies, arithmetic, activations, comparisons and choices, element by element.
#pragma once

#include <numbers>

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
  kSigmoid,
  kSilu,
  kTanh,
  kMish,
  kGeluTanh,  // x / 2 * (1 + tanh(kGeluScale * (x + kGeluCubic * x^3)))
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

inline constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715;

constexpr bool activates(Function function) {
  return function >= Function::kSigmoid && function <= Function::kGeluTanh;
}
constexpr bool compares(Function function) { return function >= Function::kEqual; }

Refusal invalid(const ElementwiseProblem& problem);
void describe(const ElementwiseProblem& problem, Key& key);

Algorithm<ElementwiseProblem> tiled();
Terms exact(const ElementwiseProblem& problem, int output, int64_t place);
void reference(const ElementwiseProblem& problem);

}  // namespace elementwise
}  // namespace cliffless
