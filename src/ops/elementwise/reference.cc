// Operands are rounded to the common dtype first, since that decides comparisons and remainders.
#include <cmath>

#include "core/element.h"
#include "core/layout.h"
#include "ops/elementwise/problem.h"
#include "simd/cast.h"

namespace cliffless::elementwise {
namespace {

// long double holds every value of every dtype on x86 and on Arm Linux.
using Exact = long double;

Exact operand(const View& view, int64_t index, DType as) {
  const int64_t at = offset_of(view, index);
  const Exact value = is_float(view.dtype) ? Exact{read(view, at)} : Exact(read_integer(view, at));
  if (as == DType::kBool) return view.dtype == as ? value : value != 0 ? 1 : 0;
  if (!is_computable(as)) return value;
  Exact result = 0;
  with_type(as, [&]<class T>(T) {
    result =
        is_float(view.dtype) ? converted<T>(read(view, at)) : converted<T>(read_integer(view, at));
  });
  return result;
}

Exact value_at(const ElementwiseProblem& p, int64_t i) {
  const Exact a = operand(p.a, i, p.common), b = p.b.present() ? operand(p.b, i, p.common) : 0;
  // Integers wrap around.
  const auto bits = [](Exact value) { return static_cast<uint64_t>(static_cast<int64_t>(value)); };
  const bool floats = is_float(p.common);
  switch (p.function) {
    case Function::kCopy:
      return a;
    case Function::kAdd:
      return floats ? a + p.alpha * b : static_cast<int64_t>(bits(a) + bits(p.alpha) * bits(b));
    case Function::kMultiply:
      return floats ? a * b : static_cast<int64_t>(bits(a) * bits(b));
    case Function::kDivide:
      return a / b;
    case Function::kFmod:
      return std::fmod(a, b);
    case Function::kRemainder: {
      const Exact rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Function::kWhere:
      return operand(p.condition, i, DType::kBool) != 0 ? a : b;
    case Function::kSigmoid:
      return 1 / (1 + std::exp(-a));
    case Function::kSilu:
      return a / (1 + std::exp(-a));
    case Function::kTanh:
      return std::tanh(a);
    case Function::kMish:
      return a * std::tanh(std::log1p(std::exp(a)));
    case Function::kGeluTanh:
      return a / 2 * (1 + std::tanh(kGeluScale * (a + kGeluCubic * a * a * a)));
    case Function::kEqual:
      return a == b ? 1 : 0;
    case Function::kNotEqual:
      return a != b ? 1 : 0;
    case Function::kLess:
      return a < b ? 1 : 0;
    case Function::kLessOrEqual:
      return a <= b ? 1 : 0;
  }
  return 0;
}

}  // namespace

Terms exact(const ElementwiseProblem& p, int /*output*/, int64_t place) {
  Terms terms = Terms::of(static_cast<double>(value_at(p, place)));
  if (p.function == Function::kAdd)
    terms.squares += Terms::of(static_cast<double>(operand(p.a, place, p.common))).squares;
  return terms;
}

void reference(const ElementwiseProblem& p) {
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const Exact value = value_at(p, i);
    const int64_t at = offset_of(p.output, i);
    is_float(p.output.dtype) ? write(p.output, at, static_cast<double>(value))
                             : write_integer(p.output, at, static_cast<int64_t>(value));
  }
}

}  // namespace cliffless::elementwise
