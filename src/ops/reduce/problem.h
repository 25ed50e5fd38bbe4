// Reductions over any set of dimensions.
#pragma once

#include <span>

#include <optional>

#include "core/element.h"
#include "core/exact.h"
#include "core/function_ref.h"
#include "engines/reduce/reduce.h"
#include "select/op.h"

namespace cliffless {

// A row of one of the tables in this folder.
struct Reduction {
  struct Values {
    FunctionRef<Exact(int64_t)> exact;
    Precise operator()(int64_t i) const { return exact(i).as<Precise>(); }
  };
  static constexpr int kNone = -1;
  static constexpr std::array<int, 2> kOne = {0, kNone};
  // The dtype of the values that it returns.
  enum class Gives : uint8_t {
    kSame,
    kPosition,  // the same, and result 1 is an index
    kTotal,     // int64 for integers
    kCount,     // int64
    kTruth,     // bool, or uint8 for uint8
  };

  const char* name;
  // Which of the kernels' two results PyTorch's op returns first, and which second.
  std::array<int, 2> returns;
  double cycles;  // for each value
  // Sets the kernels for the job's input, if there are any.
  void (*prepare)(reduce::Job& job);
  // The plain definition of the kernels' two results.
  std::array<Exact, 2> (*definition)(Values values, int64_t count, double parameter);
  Gives gives = Gives::kSame;
  bool cancels = false;  // whether it is a sum of terms that may cancel
  Exact (*of_integers)(Values values, int64_t count) = nullptr;  // where integers wrap around
  const char* serves = name;                                     // see Coverage
  const char* serves_in_part = "";
};

struct ReduceProblem {
  const Reduction* function = nullptr;
  View input;
  uint32_t dims = 0;  // a bit for each that is reduced
  // In PyTorch's order, with the input's shape and size 1 along `dims`. Indices are int64.
  std::array<View, 2> outputs;
  double parameter = 0;
  std::optional<DType> dtype{};  // of the values returned, if it is not the usual one
};

namespace reduction {

// The tables of functions, on the chosen SIMD target.
std::span<const Reduction> extrema();
std::span<const Reduction> moments();
std::span<const Reduction> totals();
std::span<const Reduction> norms();

reduce::Job job_of(const ReduceProblem& problem);
DType dtype_of_output(const ReduceProblem& problem, int output);

Refusal invalid(const ReduceProblem& problem);
void describe(const ReduceProblem& problem, Key& key);

Terms exact(const ReduceProblem& problem, int output, int64_t place);
void reference(const ReduceProblem& problem);

}  // namespace reduction

// A function and its op. Both are null if there is none of that name.
std::pair<const Reduction*, Op<ReduceProblem>*> find_reduction(std::string_view name);

}  // namespace cliffless
