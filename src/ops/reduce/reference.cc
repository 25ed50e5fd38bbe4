#include "core/layout.h"
#include "ops/reduce/problem.h"

namespace cliffless::reduction {
namespace {

// With `sizes`, of the values' absolute values.
Exact value_at(const ReduceProblem& p, int output, int64_t place, bool sizes = false) {
  const View kept = reduce::first_of(p.input, p.dims);
  const View values = merged(reduce::first_of(p.input, ~p.dims).shifted(offset_of(kept, place)));
  const auto at = [&](int64_t i) {
    const Exact value = read_exact(values, offset_of(values, i));
    return sizes ? Exact(std::fabs(value.as<double>())) : value;
  };
  if (!is_float(p.outputs[0].dtype) && p.function->of_integers != nullptr)
    return p.function->of_integers({at}, values.elements());
  return p.function->definition({at}, values.elements(), p.parameter)[p.function->returns[output]];
}

}  // namespace

Terms exact(const ReduceProblem& p, int output, int64_t place) {
  Terms terms = Terms::of(value_at(p, output, place).as<double>());
  if (p.function->cancels && is_float(p.outputs[0].dtype)) {
    const int64_t count = reduce::first_of(p.input, ~p.dims).elements();
    terms.squares += Terms::of(value_at(p, output, place, true).as<double>()).squares / real(count);
  }
  return terms;
}

void reference(const ReduceProblem& p) {
  for (int output = 0; output < 2 && p.outputs[output].present(); ++output) {
    const View& view = p.outputs[output];
    for (int64_t i = 0; i < view.elements(); ++i)
      write_exact(view, offset_of(view, i), value_at(p, output, i));
  }
}

}  // namespace cliffless::reduction
