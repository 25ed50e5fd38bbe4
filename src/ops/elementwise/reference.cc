// Operands are rounded to the common dtype first, since that decides comparisons and remainders.
#include "core/layout.h"
#include "engines/move/cast.h"
#include "ops/elementwise/problem.h"

namespace cliffless::elementwise {
namespace {

Exact operand(const View& view, int64_t index, DType as) {
  const int64_t at = offset_of(view, index);
  const Exact value = read_exact(view, at);
  if (as == DType::kBool) return view.dtype == as ? value : Exact(value != 0);
  if (is_half(as)) return value;
  Exact result = 0;
  const auto convert = [&]<class T>(T) {
    result =
        is_float(view.dtype) ? converted<T>(read(view, at)) : converted<T>(read_integer(view, at));
  };
  as == DType::kInt8    ? convert(int8_t{})
  : as == DType::kInt16 ? convert(int16_t{})
                        : with_type(as, convert);
  return result;
}

Exact value_at(const ElementwiseProblem& p, int64_t index) {
  Exact operands[map::kMostOperands] = {};
  for (int i = 0; i < p.function->operands; ++i)
    operands[i] = operand(p.operands[i], index, p.dtype_of_operand(i));
  return p.function->definition(operands, p.parameters, !is_float(p.common));
}

}  // namespace

Terms exact(const ElementwiseProblem& p, int /*output*/, int64_t place) {
  Terms terms = Terms::of(value_at(p, place).as<double>());
  if (p.function->kind == Function::Kind::kSum)
    terms.squares += Terms::of(operand(p.operands[0], place, p.common).as<double>()).squares;
  return terms;
}

void reference(const ElementwiseProblem& p) {
  for (int64_t i = 0; i < p.output.elements(); ++i)
    write_exact(p.output, offset_of(p.output, i), value_at(p, i));
}

}  // namespace cliffless::elementwise
