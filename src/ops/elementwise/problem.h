// Copies, arithmetic, activations, comparisons and choices, element by element.
#pragma once

#include <span>

#include "core/element.h"
#include "core/exact.h"
#include "engines/map/map.h"
#include "select/op.h"

namespace cliffless {

struct ElementwiseProblem;

// A row of one of the tables in this folder.
struct Function {
  enum class Kind : uint8_t {
    kPlain,
    kSum,      // its operands may cancel
    kCompare,  // the result is bool
    kChoice,   // the third operand is bool
    kCopy,     // it needs no kernel
  };

  const char* name;
  int operands;
  double cycles;  // for each element
  // The plain definition. Integers are `whole`, and wrap around.
  Exact (*definition)(const Exact* operands, const map::Parameters& parameters, bool whole);
  std::array<map::Kernel, kDTypes> kernels{};  // by the dtype that is computed in
  Kind kind = Kind::kPlain;
  const char* serves = name;  // see Coverage
  const char* serves_in_part = "";
  Refusal (*refuse)(const ElementwiseProblem&) = nullptr;
};

// All views have the output's shape, with stride 0 where they repeat. An input is the output
// itself, or does not overlap it.
struct ElementwiseProblem {
  const Function* function = nullptr;
  DType common = DType::kFloat32;  // what the operands are converted to; a copy's is the output's
  std::array<View, map::kMostOperands> operands;
  View output;  // bool for a comparison, and otherwise `common`
  map::Parameters parameters{};

  DType dtype_of_operand(int i) const {
    return function->kind == Function::Kind::kChoice && i == 2 ? DType::kBool : common;
  }
  DType dtype_of_output() const {
    return function->kind == Function::Kind::kCompare ? DType::kBool : common;
  }
};

namespace elementwise {

// The tables of functions, on the chosen SIMD target.
std::span<const Function> copies();
std::span<const Function> arithmetic();
std::span<const Function> elementary();
std::span<const Function> special();
std::span<const Function> activations();
std::span<const Function> piecewise();

Refusal invalid(const ElementwiseProblem& problem);
void describe(const ElementwiseProblem& problem, Key& key);

// The problem as the map engine takes it. 16-bit floats are computed in float32.
map::Job job_of(const ElementwiseProblem& problem);

Algorithm<ElementwiseProblem> lookup();
Terms exact(const ElementwiseProblem& problem, int output, int64_t place);
void reference(const ElementwiseProblem& problem);

}  // namespace elementwise

// A function and its op. Both are null if there is none of that name.
std::pair<const Function*, Op<ElementwiseProblem>*> find_function(std::string_view name);

}  // namespace cliffless
