#include "ops/recurrent/problem.h"

#include "ops/checks.h"

namespace cliffless::recurring {

Refusal invalid(const RecurrentProblem& p) {
  const int64_t width = p.width(), all = (p.cell == RecurrentProblem::kGru ? 3 : 1) * width;
  if (!has_shape(p.weight, {all, width}) || !has_shape(p.inputs, {p.steps(), p.batch(), all}) ||
      !has_shape(p.initial, {p.batch(), width}) || !absent_or_vector_of(p.bias, all) ||
      (p.gradient.present() && !has_shape(p.gradient, {p.steps(), p.batch(), width})))
    return "the shapes do not fit";
  const auto views = {&p.inputs, &p.initial, &p.weight, &p.bias, &p.states, &p.gates, &p.gradient};
  if (!std::ranges::all_of(
          views, [](const View* view) { return !view->present() || is_contiguous(*view); }))
    return "a tensor has gaps";
  return is_half(p.inputs.dtype) ? "the dtype has 16 bits" : check_operands(views);
}

void describe(const RecurrentProblem& p, Key& key) {
  const int64_t sizes[] = {p.steps(), p.batch(), p.width()};
  key.word(" ", name_of(p.inputs.dtype))
      .word(" function=", RecurrentProblem::kNames[p.cell])
      .numbers(" y=", sizes, 0b11)
      .flag(" backward", p.gradient.present());
}

}  // namespace cliffless::recurring
