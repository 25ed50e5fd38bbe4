#include <vector>

#include "core/element.h"
#include "ops/recurrent/problem.h"

namespace cliffless::recurring {
namespace {

void plain_step(const RecurrentProblem& p, int64_t row) {
  const int64_t width = p.width(), all = p.weight.size[0];
  const auto input = [&](int64_t j) { return read(p.inputs, row * all + j); };
  const auto hidden = [&](int64_t j) {
    double sum = read_or(p.bias, j, 0);
    for (int64_t k = 0; k < width; ++k)
      sum += read(p.weight, j * width + k) * read(p.states, row * width + k);
    return sum;
  };
  const auto gate = [&](int64_t j) { return 1 / (1 + std::exp(-input(j) - hidden(j))); };
  for (int64_t i = 0; i < width; ++i) {
    double state = input(i) + hidden(i);
    if (p.cell == RecurrentProblem::kGru) {
      const double reset = gate(i), update = gate(width + i), share = hidden(2 * width + i);
      const double fresh = std::tanh(input(2 * width + i) + reset * share),
                   all_four[] = {reset, update, fresh, share};
      for (int k = 0; k < 4 && p.gates.present(); ++k)
        write(p.gates, (4 * row + k) * width + i, all_four[k]);
      state = fresh + update * (read(p.states, row * width + i) - fresh);
    } else {
      state = p.cell == RecurrentProblem::kTanh ? std::tanh(state) : state < 0 ? 0 : state;
    }
    write(p.states, (row + p.batch()) * width + i, state);
  }
}

void plain_backward(const RecurrentProblem& p) {
  const int64_t width = p.width(), all = p.weight.size[0];
  std::vector<double> carried(p.initial.elements()), weights(all * width), biases(all), hidden(all);
  for (int64_t row = p.steps() * p.batch() - 1; row >= 0; --row) {
    double* const carry = &carried[row % p.batch() * width];
    for (int64_t i = 0; i < width; ++i) {
      const double slope = std::exchange(carry[i], 0) + read(p.gradient, row * width + i);
      const double state = read(p.states, (row + p.batch()) * width + i);
      const auto saved = [&](int k) { return read(p.gates, (4 * row + k) * width + i); };
      if (p.cell == RecurrentProblem::kGru) {
        const double reset = saved(0), update = saved(1), fresh = saved(2),
                     inner = slope * (1 - update) * (1 - fresh * fresh);
        hidden[i] = inner * saved(3) * reset * (1 - reset);
        hidden[width + i] =
            slope * (read(p.states, row * width + i) - fresh) * update * (1 - update);
        hidden[2 * width + i] = inner * reset;
        write(p.inputs, row * all + width + i, hidden[width + i]);
        write(p.inputs, row * all + 2 * width + i, inner);
        carry[i] = slope * update;
      } else {
        hidden[i] = p.cell == RecurrentProblem::kTanh ? slope * (1 - state * state)
                    : state <= 0                      ? 0
                                                      : slope;
      }
      write(p.inputs, row * all + i, hidden[i]);
    }
    for (int64_t at = 0; at < all * width; ++at) {
      carry[at % width] += hidden[at / width] * read(p.weight, at);
      weights[at] += hidden[at / width] * read(p.states, row * width + at % width);
    }
    for (int64_t j = 0; j < all; ++j) biases[j] += hidden[j];
  }
  for (const auto& [view, sums] : {std::pair(&p.initial, &carried),
                                   {&p.weight_gradient, &weights},
                                   {&p.bias_gradient, &biases}}) {
    for (int64_t i = 0; view->present() && i < view->elements(); ++i) write(*view, i, (*sums)[i]);
  }
}

}  // namespace

void reference(const RecurrentProblem& p) {
  if (p.gradient.present()) return plain_backward(p);
  for (int64_t i = 0; i < p.initial.elements(); ++i) copy_element(p.states, i, p.initial, i);
  for (int64_t row = 0; row < p.steps() * p.batch(); ++row) plain_step(p, row);
}

}  // namespace cliffless::recurring
