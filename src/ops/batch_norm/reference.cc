#include "core/layout.h"
#include "ops/batch_norm/problem.h"

namespace cliffless::normalization {

namespace {

// The definitions for one channel. Its elements count in row-major order.
struct Forward {
  Forward(const BatchNormProblem& p, int64_t c)
      : x(p.input.sliced(1, c, 1)),
        moments(p.training ? exact_moments(p.input, c) : Moments{read_or(p.running_mean, c, 0)}),
        invstd(p.training ? invstd_of(p, moments) : running_invstd(p.running_var, c, p.eps)),
        weight(read_or(p.weight, c, 1)),
        bias(read_or(p.bias, c, 0)) {}

  Terms output(int64_t i) const {
    Terms terms = Terms::of(read(x, offset_of(x, i)));
    terms += -moments.mean;
    return (terms * invstd * weight) += bias;
  }

  View x;
  Moments moments;
  double invstd, weight, bias;
};

struct Backward {
  Backward(const BatchNormBackwardProblem& problem, int64_t channel)
      : p(problem), c(channel), x(p.input.sliced(1, c, 1)), dy(p.grad_output.sliced(1, c, 1)) {
    for (int64_t i = 0; i < x.elements(); ++i) {
      grad_bias += read(dy, offset_of(dy, i));
      grad_weight += read(dy, offset_of(dy, i)) * normal(i);
    }
  }

  double normal(int64_t i) const {
    return (read(x, offset_of(x, i)) - read_or(p.mean, c, 0)) * invstd_of(p, c);
  }
  Terms grad_input(int64_t i) const {
    Terms terms = Terms::of(read(dy, offset_of(dy, i)));
    if (p.training)
      terms += -(grad_bias.sum + normal(i) * grad_weight.sum) / values_per_channel(p.input);
    return terms * invstd_of(p, c) * read_or(p.weight, c, 1);
  }

  const BatchNormBackwardProblem& p;
  int64_t c;
  View x, dy;
  Terms grad_weight, grad_bias;
};

// The channel of a row-major position in the input, and its position in that channel.
std::pair<int64_t, int64_t> channel_and_position(const View& input, int64_t place) {
  const int64_t plane = plane_of(input), channels = input.size[1];
  return {place / plane % channels, place / plane / channels * plane + place % plane};
}

}  // namespace

Terms exact(const BatchNormProblem& p, int output, int64_t place) {
  if (output == 0) {
    const auto [c, i] = channel_and_position(p.input, place);
    return Forward(p, c).output(i);
  }
  const Forward channel(p, place);
  if (output == 2) return Terms::of(channel.invstd);
  const auto [mean, squares] = channel.moments;
  const double count = values_per_channel(p.input);
  return {mean, (mean * mean + squares / count) / count};
}

Terms exact_backward(const BatchNormBackwardProblem& p, int output, int64_t place) {
  if (output > 0)
    return output == 1 ? Backward(p, place).grad_weight : Backward(p, place).grad_bias;
  const auto [c, i] = channel_and_position(p.input, place);
  return Backward(p, c).grad_input(i);
}

void reference(const BatchNormProblem& p) {
  for (int64_t c = 0; c < p.input.size[1]; ++c) {
    const Forward channel(p, c);
    if (p.training) record_moments(p, c, channel.moments);
    const View y = p.output.sliced(1, c, 1);
    for (int64_t i = 0; i < y.elements(); ++i) write(y, offset_of(y, i), channel.output(i).sum);
  }
}

void reference_backward(const BatchNormBackwardProblem& p) {
  for (int64_t c = 0; c < p.input.size[1]; ++c) {
    const Backward channel(p, c);
    write_if_present(p.grad_bias, c, channel.grad_bias.sum);
    write_if_present(p.grad_weight, c, channel.grad_weight.sum);
    if (!p.grad_input.present()) continue;
    const View dx = p.grad_input.sliced(1, c, 1);
    for (int64_t i = 0; i < dx.elements(); ++i)
      write(dx, offset_of(dx, i), channel.grad_input(i).sum);
  }
}

}  // namespace cliffless::normalization
