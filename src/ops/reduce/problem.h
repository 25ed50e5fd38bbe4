// Reductions over any set of dimensions.
#pragma once

#include <span>

#include "core/element.h"
#include "core/function_ref.h"
#include "engines/reduce/reduce.h"
#include "select/op.h"

namespace cliffless {

// A row of extrema.cc or statistics.cc.
struct Reduction {
  using Values = FunctionRef<Exact(int64_t)>;
  static constexpr int kNone = -1;

  const char* name;
  // Which of the kernels' two results PyTorch's op returns first, and which second.
  std::array<int, 2> returns;
  double cycles;  // for each value
  // Sets the kernels for the job's input, if there are any.
  void (*prepare)(reduce::Job& job);
  // The plain definition of the kernels' two results.
  std::array<Exact, 2> (*definition)(Values values, int64_t count, double parameter);
  const char* serves = name;  // see Coverage
  const char* serves_in_part = "";
};

struct ReduceProblem {
  const Reduction* function = nullptr;
  View input;
  uint32_t dims = 0;  // a bit for each that is reduced
  // In PyTorch's order, with the input's shape and size 1 along `dims`. Indices are int64, and
  // values have the input's dtype.
  std::array<View, 2> outputs;
  double parameter = 0;
};

namespace reduction {

// The functions of the two ops, on the chosen SIMD target.
std::span<const Reduction> extrema();
std::span<const Reduction> statistics();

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
