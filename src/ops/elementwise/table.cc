// Three ops, so that each can be excluded alone.
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "ops/elementwise/problem.h"
#include "ops/ops.h"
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
  return new Op<ElementwiseProblem>(Coverage::of_rows(name, functions), &invalid, &describe,
                                    {tiled, reference_algorithm(&reference)}, &exact);
}

}  // namespace

Op<ElementwiseProblem>& copy_op() {
  static auto* const op = make_op("copy", elementwise::copies());
  return *op;
}

Op<ElementwiseProblem>& elementwise_op() {
  static auto* const op = make_op("elementwise", elementwise::arithmetic());
  return *op;
}

Op<ElementwiseProblem>& activation_op() {
  static auto* const op = make_op("activation", elementwise::activations());
  return *op;
}

std::pair<const Function*, Op<ElementwiseProblem>*> find_function(std::string_view name) {
  using namespace elementwise;
  for (const auto& [functions, op] : {std::pair(copies(), &copy_op()),
                                      {arithmetic(), &elementwise_op()},
                                      {activations(), &activation_op()}}) {
    for (const Function& function : functions) {
      if (function.name == name) return {&function, op};
    }
  }
  return {};
}

}  // namespace cliffless
