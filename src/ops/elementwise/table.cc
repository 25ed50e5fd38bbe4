// Three ops, so that each can be excluded alone.
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "ops/elementwise/problem.h"
#include "ops/ops.h"
#include "ops/tables.h"
#include "simd/machine.h"

namespace cliffless {
namespace {

void run_tiled(const ElementwiseProblem& p) {
  const map::Job job = elementwise::job_of(p);
  if (p.function->kind != Function::Kind::kCopy) return map::run(job);
  convert(p.output, p.operands[0], workers_for(map::seconds(job)));
}

Op<ElementwiseProblem>* make_op(const char* name, std::span<const Function> functions) {
  using namespace elementwise;
  const Algorithm<ElementwiseProblem> tiled{
      "tiled", &accept_all<ElementwiseProblem>,
      [](const ElementwiseProblem& p) { return 1e-6 + threaded(map::seconds(job_of(p))); },
      &run_tiled};
  std::vector table{tiled, lookup(), reference_algorithm(&reference)};
  if (functions[0].kind == Function::Kind::kCopy) table.erase(table.begin() + 1);
  return new Op<ElementwiseProblem>(Coverage::of_rows(name, functions), &invalid, &describe, table,
                                    &exact);
}

}  // namespace

Op<ElementwiseProblem>& copy_op() {
  static auto* const op = make_op("copy", elementwise::copies());
  return *op;
}

Op<ElementwiseProblem>& elementwise_op() {
  using namespace elementwise;
  static auto* const op = make_op("elementwise", joined({arithmetic(), elementary(), special()}));
  return *op;
}

Op<ElementwiseProblem>& activation_op() {
  static auto* const op = make_op("activation", elementwise::activations());
  return *op;
}

std::pair<const Function*, Op<ElementwiseProblem>*> find_function(std::string_view name) {
  using namespace elementwise;
  if (const Function* row = find_row(name, {copies()})) return {row, &copy_op()};
  if (const Function* row = find_row(name, {activations()})) return {row, &activation_op()};
  if (const Function* row = find_row(name, {arithmetic(), elementary(), special()}))
    return {row, &elementwise_op()};
  return {};
}

}  // namespace cliffless
