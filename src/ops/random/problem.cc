#include "ops/random/problem.h"

#include <cmath>
#include <numbers>

#include "ops/checks.h"

namespace cliffless {

int RandomProblem::words() const {
  const bool wide = function == kInteger                   ? range >= 1U << 28
                    : chances.present()                    ? chances.dtype == DType::kFloat64
                    : function == kUniform || has_blocks() ? output.dtype == DType::kFloat64
                                                           : true;
  return wide ? 2 : 1;
}

namespace drawing {

Refusal invalid(const RandomProblem& p) {
  if (!p.output.present() || !is_contiguous(p.output)) return "the output has gaps";
  if (p.output.elements() < kBlock) return "there are fewer numbers than in a block";
  if (p.chances.present() && (p.function != RandomProblem::kBernoulli ||
                              !is_float(p.chances.dtype) || !same_shape(p.chances, p.output)))
    return "the chances need the output's shape, and a floating-point dtype";
  if (p.function == RandomProblem::kInteger) return p.range == 0 ? "the range is empty" : nullptr;
  if (p.function == RandomProblem::kBernoulli)
    return p.first >= 0 && p.first <= 1 ? nullptr : "the chance is not from 0 to 1";
  const double largest = p.output.dtype == DType::kFloat16 ? 3e4 : 1e37;
  const bool ordered = p.function == RandomProblem::kUniform  ? p.first <= p.second
                       : p.function == RandomProblem::kNormal ? p.second >= 0
                                                              : p.first > 0;
  if (!ordered || !(std::fabs(p.first) < largest && std::fabs(p.second) < largest))
    return "a parameter is invalid or huge";
  if (p.has_blocks() && p.normals == RandomProblem::kPolynomialBlocks && p.words() == 2)
    return "the polynomials are not for float64";
  return check_operands({&p.output});
}

void describe(const RandomProblem& p, Key& key) {
  const int64_t count = p.output.elements();
  key.word(" ", name_of(p.output.dtype))
      .word(" function=", RandomProblem::kNames[p.function])
      .numbers(" count=", {&count, 1}, Key::kAll)
      .number(" words=", p.words())
      .flag(" pairs", p.function == RandomProblem::kNormal && !p.has_blocks());
  if (p.chances.present()) key.word(" chances=", name_of(p.chances.dtype));
}

void throw_bad_chance() { throw Unavailable("a chance is not from 0 to 1"); }

int64_t words_before_last_block(const RandomProblem& p) {
  return is_half(p.output.dtype) ? 0 : p.output.elements() % kBlock * p.words();
}

std::pair<double, double> normal_pair(double angle, double radius) {
  const double length = std::sqrt(-2 * std::log1p(-radius)), turn = 2 * std::numbers::pi * angle;
  return {length * std::cos(turn), length * std::sin(turn)};
}

}  // namespace drawing
}  // namespace cliffless
