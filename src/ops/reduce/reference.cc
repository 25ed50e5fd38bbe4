#include "core/layout.h"
#include "ops/reduce/problem.h"

namespace cliffless::reduction {
namespace {

Exact value_at(const ReduceProblem& p, int output, int64_t place) {
  const View kept = reduce::first_of(p.input, p.dims);
  const View values = reduce::first_of(p.input, ~p.dims).shifted(offset_of(kept, place));
  return p.function->definition([&](int64_t i) { return read_exact(values, offset_of(values, i)); },
                                values.elements(), p.parameter)[p.function->returns[output]];
}

}  // namespace

Terms exact(const ReduceProblem& p, int output, int64_t place) {
  return Terms::of(static_cast<double>(value_at(p, output, place)));
}

void reference(const ReduceProblem& p) {
  for (int output = 0; output < 2 && p.outputs[output].present(); ++output) {
    const View& view = p.outputs[output];
    for (int64_t i = 0; i < view.elements(); ++i)
      write_exact(view, offset_of(view, i), value_at(p, output, i));
  }
}

}  // namespace cliffless::reduction
