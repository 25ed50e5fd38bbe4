#include "core/layout.h"
#include "ops/batch_norm/algorithms.h"
#include "ops/batch_norm/problem.h"

namespace cliffless::normalization {

void reference(const BatchNormProblem& p) {
  for (int64_t c = 0; c < p.input.size[1]; ++c) {
    const Moments moments =
        p.training ? exact_moments(p.input, c) : Moments{read_or(p.running_mean, c, 0)};
    const double invstd =
        p.training ? record_moments(p, c, moments) : running_invstd(p.running_var, c, p.eps);
    const View x = p.input.sliced(1, c, 1);
    const View y = p.output.sliced(1, c, 1);
    for (int64_t i = 0; i < x.elements(); ++i) {
      const double normal = (read(x, offset_of(x, i)) - moments.mean) * invstd;
      write(y, offset_of(y, i), normal * read_or(p.weight, c, 1) + read_or(p.bias, c, 0));
    }
  }
}

void reference_backward(const BatchNormBackwardProblem& p) {
  const double count = values_per_channel(p.input);
  for (int64_t c = 0; c < p.input.size[1]; ++c) {
    const View x = p.input.sliced(1, c, 1);
    const View dy = p.grad_output.sliced(1, c, 1);
    const double invstd = invstd_of(p, c);
    const auto normal = [&](int64_t i) {
      return (read(x, offset_of(x, i)) - read_or(p.mean, c, 0)) * invstd;
    };
    double grad_bias = 0;
    double grad_weight = 0;
    for (int64_t i = 0; i < x.elements(); ++i) {
      grad_bias += read(dy, offset_of(dy, i));
      grad_weight += read(dy, offset_of(dy, i)) * normal(i);
    }
    write_if_present(p.grad_bias, c, grad_bias);
    write_if_present(p.grad_weight, c, grad_weight);
    if (!p.grad_input.present()) continue;
    const View dx = p.grad_input.sliced(1, c, 1);
    for (int64_t i = 0; i < x.elements(); ++i) {
      double grad = read(dy, offset_of(dy, i));
      if (p.training) grad -= (grad_bias + normal(i) * grad_weight) / count;
      write(dx, offset_of(dx, i), grad * invstd * read_or(p.weight, c, 1));
    }
  }
}

}  // namespace cliffless::normalization
