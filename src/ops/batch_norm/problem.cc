#include "ops/batch_norm/problem.h"

#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::normalization {
namespace {

Refusal check_input(const View& input, std::initializer_list<const View*> per_channel) {
  if (input.rank < 2 || input.rank > 5) return "the input needs 2 to 5 dimensions";
  const View* first = nullptr;
  for (const View* view : per_channel) {
    if (!absent_or_vector_of(*view, input.size[1])) {
      return "parameters and statistics need one value per channel";
    }
    if (!view->present()) continue;
    if (first == nullptr) first = view;
    if (view->dtype != first->dtype ||
        (view->dtype != input.dtype && view->dtype != compute_dtype(input.dtype))) {
      return "parameters and statistics need one dtype: the input's, or float32 for a 16-bit input";
    }
  }
  return nullptr;
}

void describe_input(const View& input, bool training, Key& key) {
  key.word(" ", name_of(input.dtype))
      .shape(" x=", input, kAllButChannels)
      .flag(" training", training)
      .word(" layout=", layout_class(input));
}

}  // namespace

Refusal invalid(const BatchNormProblem& p) {
  if (const Refusal reason = check_input(
          p.input, {&p.weight, &p.bias, &p.running_mean, &p.running_var, &p.mean, &p.invstd})) {
    return reason;
  }
  if (!same_shape(p.input, p.output)) return "the output needs the input's shape";
  if (p.running_mean.present() != p.running_var.present()) {
    return "the running mean and variance come together";
  }
  if (!p.training && !p.running_mean.present()) return "evaluation needs running statistics";
  return check_operands({&p.input, &p.output});
}

Refusal invalid(const BatchNormBackwardProblem& p) {
  if (const Refusal reason =
          check_input(p.input, {&p.weight, &p.mean, &p.spread, &p.grad_weight, &p.grad_bias})) {
    return reason;
  }
  if (!same_shape(p.input, p.grad_output) ||
      (p.grad_input.present() && !same_shape(p.input, p.grad_input))) {
    return "the gradients need the input's shape";
  }
  if (!p.mean.present() || !p.spread.present()) return "the statistics are missing";
  return check_operands({&p.input, &p.grad_output, &p.grad_input});
}

void describe(const BatchNormProblem& p, Key& key) { describe_input(p.input, p.training, key); }

void describe(const BatchNormBackwardProblem& p, Key& key) {
  describe_input(p.input, p.training, key);
  key.word(" grad_layout=", layout_class(p.grad_output))
      .flag(" grad_input", p.grad_input.present());
}

Moments exact_moments(const View& input, int64_t channel) {
  const View x = input.sliced(1, channel, 1);
  Moments moments;
  for (int64_t i = 0; i < x.elements(); ++i) moments.mean += read(x, offset_of(x, i));
  moments.mean /= values_per_channel(input);
  for (int64_t i = 0; i < x.elements(); ++i) {
    const double deviation = read(x, offset_of(x, i)) - moments.mean;
    moments.squares += deviation * deviation;
  }
  return moments;
}

double invstd_of(const BatchNormProblem& p, Moments moments) {
  // As in PyTorch, a constant channel with eps 0 gives zeros rather than NaN.
  if (moments.squares == 0 && p.eps == 0) return 0;
  return 1 / std::sqrt(moments.squares / values_per_channel(p.input) + p.eps);
}

double record_moments(const BatchNormProblem& p, int64_t channel, Moments moments) {
  const double count = values_per_channel(p.input);
  const double invstd = invstd_of(p, moments);
  write_if_present(p.mean, channel, moments.mean);
  write_if_present(p.invstd, channel, invstd);
  const auto move = [&](const View& running, double value) {
    write_if_present(running, channel,
                     p.momentum * value + (1 - p.momentum) * read_or(running, channel, 0));
  };
  move(p.running_mean, moments.mean);
  move(p.running_var, moments.squares / (count - 1));
  return invstd;
}

}  // namespace cliffless::normalization
