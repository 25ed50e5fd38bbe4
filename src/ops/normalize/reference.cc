#include <vector>

#include "core/function_ref.h"
#include "ops/checks.h"
#include "ops/normalize/problem.h"

namespace cliffless::normalizing {
namespace {

// The definition, for one line.
class PlainLine {
 public:
  PlainLine(const NormalizeProblem& problem, int64_t index)
      : p_(problem),
        input_(line_of(p_.input, p_.dim, index)),
        gradient_(p_.is_backward() ? line_of(p_.gradient, p_.dim, index) : View{}) {
    const double count = real(input_.size[0]);
    if (p_.function == kSoftmax || p_.function == kLogSoftmax) {
      center = -HUGE_VAL;
      for (int64_t i = 0; i < input_.size[0]; ++i) center = std::max(center, x(i));
      first_ = sum([&](int64_t i) { return std::exp(x(i) - center); });
    } else if (p_.function == kLayerNormBackward) {
      center = read(p_.mean, offset_of(p_.mean, index));
      scale = read(p_.scale, offset_of(p_.scale, index));
      first_ = sum([&](int64_t i) { return g(i) * w(i); }) / count;
      second_ = sum([&](int64_t i) { return g(i) * w(i) * normal(i); }) / count;
    } else if (p_.is_backward()) {
      first_ = sum([&](int64_t i) { return g(i) * (p_.function == kSoftmaxBackward ? x(i) : 1); });
    } else {
      if (p_.function == kLayerNorm) center = sum([&](int64_t i) { return x(i); }) / count;
      scale =
          1 / std::sqrt(sum([&](int64_t i) { return normal(i) * normal(i); }) / count + p_.epsilon);
    }
  }

  Terms output(int64_t i) const {
    Terms terms;
    switch (p_.function) {
      case kSoftmax:
        return terms += std::exp(x(i) - center) / first_;
      case kLogSoftmax:
        return terms += x(i) - center - std::log(first_);
      case kSoftmaxBackward:
        return ((terms += g(i)) += -first_) * x(i);
      case kLogSoftmaxBackward:
        return (terms += g(i)) += -std::exp(x(i)) * first_;
      case kLayerNormBackward:
        return (((terms += g(i) * w(i)) += -first_) += -normal(i) * second_) * scale;
      default:
        return (terms += normal(i) * w(i)) += read_or(p_.bias, i, 0);
    }
  }

  double center = 0, scale = 1;

 private:
  using enum NormalizeProblem::Function;

  double x(int64_t i) const { return read_or(input_, i, 0); }
  double g(int64_t i) const { return read_or(gradient_, i, 0); }
  double w(int64_t i) const { return read_or(p_.weight, i, 1); }
  double normal(int64_t i) const { return (x(i) - center) * scale; }
  double sum(FunctionRef<double(int64_t)> term) const {
    double total = 0;
    for (int64_t i = 0; i < input_.size[0]; ++i) total += term(i);
    return total;
  }

  const NormalizeProblem& p_;
  View input_, gradient_;
  double first_ = 0, second_ = 0;
};

int64_t lines_of(const NormalizeProblem& p) { return p.input.elements() / p.input.size[p.dim]; }

Terms parameter_gradient(const NormalizeProblem& p, bool of_weight, int64_t position) {
  const View input = p.input.sliced(p.dim, position, 1),
             gradient = p.gradient.sliced(p.dim, position, 1);
  Terms terms;
  for (int64_t line = 0; line < lines_of(p); ++line) {
    const auto at = [&](const View& view) { return read(view, offset_of(view, line)); };
    terms += at(gradient) * (of_weight ? (at(input) - at(p.mean)) * at(p.scale) : 1);
  }
  return terms;
}

}  // namespace

Terms exact(const NormalizeProblem& p, int output, int64_t place) {
  if (output == 0) {
    const auto [line, position] = line_and_position(p.output, p.dim, place);
    return PlainLine(p, line).output(position);
  }
  if (p.is_backward()) return parameter_gradient(p, output == 1, place);
  const PlainLine line(p, place);
  if (output == 2) return Terms::of(line.scale);
  return {line.center, line.center * line.center + 1 / (line.scale * line.scale)};
}

void reference(const NormalizeProblem& p) {
  const int64_t length = p.input.size[p.dim];
  for (int64_t index = 0; index < lines_of(p); ++index) {
    const PlainLine line(p, index);
    const View output = line_of(p.output, p.dim, index);
    for (int64_t i = 0; i < length; ++i) write_if_present(output, i, line.output(i).sum);
    if (p.function != NormalizeProblem::kLayerNorm) continue;
    write(p.mean, offset_of(p.mean, index), line.center);
    write(p.scale, offset_of(p.scale, index), line.scale);
  }
  for (int64_t i = 0; p.function == NormalizeProblem::kLayerNormBackward && i < length; ++i) {
    write_if_present(p.weight_gradient, i, parameter_gradient(p, true, i).sum);
    write_if_present(p.bias_gradient, i, parameter_gradient(p, false, i).sum);
  }
}

}  // namespace cliffless::normalizing
