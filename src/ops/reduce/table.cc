#include "ops/ops.h"
#include "ops/reduce/problem.h"
#include "simd/machine.h"

namespace cliffless {
namespace {

Op<ReduceProblem>* make_op(const char* name, std::span<const Reduction> functions) {
  using namespace reduction;
  const Algorithm<ReduceProblem> rows{
      "rows",
      [](const ReduceProblem& p) -> Refusal {
        const bool is_long = reduce::first_of(p.input, ~p.dims).elements() > INT32_MAX - 64;
        return is_long && job_of(p).kernels.is_indexed ? "an index could need 32 bits" : nullptr;
      },
      [](const ReduceProblem& p) { return 1e-6 + threaded(reduce::seconds(job_of(p))); },
      [](const ReduceProblem& p) { reduce::run(job_of(p)); }};
  return new Op<ReduceProblem>(Coverage::of_rows(name, functions), &invalid, &describe,
                               {rows, reference_algorithm(&reference)}, &exact);
}

}  // namespace

Op<ReduceProblem>& extremum_op() {
  static auto* const op = make_op("extremum", reduction::extrema());
  return *op;
}

Op<ReduceProblem>& reduce_op() {
  static auto* const op = make_op("reduce", reduction::statistics());
  return *op;
}

std::pair<const Reduction*, Op<ReduceProblem>*> find_reduction(std::string_view name) {
  using namespace reduction;
  for (const auto& [functions, op] :
       {std::pair(extrema(), &extremum_op()), {statistics(), &reduce_op()}}) {
    for (const Reduction& function : functions) {
      if (function.name == name) return {&function, op};
    }
  }
  return {};
}

}  // namespace cliffless
