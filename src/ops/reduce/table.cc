#include "ops/ops.h"
#include "ops/reduce/problem.h"
#include "ops/tables.h"
#include "simd/machine.h"

namespace cliffless {
namespace {

Op<ReduceProblem>* make_op(const char* name, std::span<const Reduction> functions) {
  using namespace reduction;
  const Algorithm<ReduceProblem> rows{
      "rows",
      [](const ReduceProblem& p) -> Refusal {
        const bool is_long = reduce::first_of(p.input, ~p.dims).elements() > INT32_MAX - 64;
        if (!is_long) return nullptr;
        const reduce::Kernels kernels = job_of(p).kernels;
        return kernels.is_indexed || kernels.counts ? "an index could need 32 bits" : nullptr;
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
  using namespace reduction;
  static auto* const op = make_op("reduce", joined({totals(), moments(), norms()}));
  return *op;
}

std::pair<const Reduction*, Op<ReduceProblem>*> find_reduction(std::string_view name) {
  using namespace reduction;
  if (const Reduction* row = find_row(name, {extrema()})) return {row, &extremum_op()};
  if (const Reduction* row = find_row(name, {totals(), moments(), norms()}))
    return {row, &reduce_op()};
  return {};
}

}  // namespace cliffless
