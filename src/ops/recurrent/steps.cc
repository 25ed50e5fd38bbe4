// Each step is one matrix product and one pass over the gates. The product's threads take the same
// part of the weight at each step, which therefore stays in their caches.
#include <cstring>

#include "core/element.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "core/workspace.h"
#include "ops/ops.h"
#include "ops/recurrent/problem.h"
#include "simd/machine.h"
#include "simd/math-inl.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// `row` counts through steps and batch. `hidden` is the last state times the weight, plus the bias.
template <class T>
void advance(const RecurrentProblem& p, int64_t row, const T* hidden) {
  const int64_t width = p.width();
  const T *const input = p.inputs.as<T>() + row * p.weight.size[0], *const last = p.states.as<T>() +
                                                                                  row * width;
  T* const state = p.states.as<T>() + (row + p.batch()) * width;
  T* const gates = p.gates.present() ? p.gates.as<T>() + 4 * row * width : nullptr;
  for_each_vector<T>(width, [&, cell = p.cell](int64_t i, auto lanes) CLIFFLESS_BODY {
    const Vec<T> first = lanes.load(input + i) + lanes.load(hidden + i), one = splat<T>(1);
    if (cell == RecurrentProblem::kRelu)
      return lanes.store(hn::IfThenZeroElse(first < zeros<T>(), first), state + i);
    if (cell == RecurrentProblem::kTanh) return lanes.store(hyperbolic_tangent(first), state + i);
    const Vec<T> second = lanes.load(input + width + i) + lanes.load(hidden + width + i),
                 share = lanes.load(hidden + 2 * width + i);
    const Vec<T> reset = keeping_nan(first, gated(one, first)),
                 update = keeping_nan(second, gated(one, second));
    const Vec<T> fresh =
        hyperbolic_tangent(hn::MulAdd(reset, share, lanes.load(input + 2 * width + i)));
    lanes.store(hn::MulAdd(update, lanes.load(last + i) - fresh, fresh), state + i);
    if (gates == nullptr) return;
    lanes.store(reset, gates + i), lanes.store(update, gates + width + i);
    lanes.store(fresh, gates + 2 * width + i), lanes.store(share, gates + 3 * width + i);
  });
}

// `carry` comes as the later steps' gradient of this state, and leaves as what passes the weight
// by.
template <class T>
void retreat(const RecurrentProblem& p, int64_t row, T* hidden, T* carry) {
  const int64_t width = p.width();
  const T *const gradient = p.gradient.as<T>() + row * width, *const last =
                                                                  p.states.as<T>() + row * width;
  const T *const state = last + p.batch() * width, *const gates =
                                                       p.gates.present()
                                                           ? p.gates.as<T>() + 4 * row * width
                                                           : nullptr;
  T* const input = p.inputs.as<T>() + row * p.weight.size[0];
  for_each_vector<T>(width, [&, cell = p.cell](int64_t i, auto lanes) CLIFFLESS_BODY {
    const Vec<T> slope = lanes.load(carry + i) + lanes.load(gradient + i), one = splat<T>(1);
    if (cell != RecurrentProblem::kGru) {
      const Vec<T> y = lanes.load(state + i);
      lanes.store(cell == RecurrentProblem::kTanh ? slope * hn::NegMulAdd(y, y, one)
                                                  : hn::IfThenZeroElse(y <= zeros<T>(), slope),
                  input + i);
      return lanes.store(zeros<T>(), carry + i);
    }
    const Vec<T> reset = lanes.load(gates + i), update = lanes.load(gates + width + i),
                 fresh = lanes.load(gates + 2 * width + i);
    const Vec<T> inner = slope * (one - update) * hn::NegMulAdd(fresh, fresh, one);
    const Vec<T> of_reset = inner * lanes.load(gates + 3 * width + i) * reset * (one - reset);
    const Vec<T> of_update = slope * (lanes.load(last + i) - fresh) * update * (one - update);
    lanes.store(of_reset, input + i), lanes.store(of_update, input + width + i),
        lanes.store(inner, input + 2 * width + i);
    lanes.store(of_reset, hidden + i), lanes.store(of_update, hidden + width + i),
        lanes.store(inner * reset, hidden + 2 * width + i);
    lanes.store(slope * update, carry + i);
  });
}

}  // namespace

// Of one step. `hidden` has a row for each member of the batch.
void pass_gates(const RecurrentProblem& p, int64_t step, const View& hidden) {
  const auto as = [&]<class T>(T) {
    parallel_each(
        p.batch(), workers_for(real(hidden.elements()) * 2 * kCycle), [&](int64_t member) {
          T* const own = hidden.as<T>() + member * hidden.size[1];
          const int64_t row = step * p.batch() + member;
          p.gradient.present() ? retreat(p, row, own, p.initial.as<T>() + member * p.width())
                               : advance(p, row, own);
        });
  };
  p.inputs.dtype == DType::kFloat64 ? as(double{}) : as(float{});
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::recurring {
namespace {

View matrix_at(void* data, const RecurrentProblem& p, int64_t rows, int64_t columns) {
  return View::contiguous(data, p.inputs.dtype, {rows, columns});
}

// That of the first step, with `hidden` for the gates' share of the state or for its gradient.
MatmulProblem product_of(const RecurrentProblem& p, void* hidden) {
  const View wide = matrix_at(hidden, p, p.batch(), p.weight.size[0]);
  if (p.gradient.present()) return {wide, p.weight, {}, p.initial};
  View bias = p.bias;
  if (bias.present()) broadcast_to(bias, wide);
  return {matrix_at(p.states.data, p, p.batch(), p.width()), permuted(p.weight, {1, 0}), bias,
          wide};
}

void run_forward(const RecurrentProblem& p) {
  const int64_t bytes = size_of(p.inputs.dtype);
  const Workspace<char> hidden(p.batch() * p.weight.size[0] * bytes);
  std::memcpy(p.states.data, p.initial.data, p.initial.elements() * bytes);
  MatmulProblem product = product_of(p, hidden.data());
  const auto* const algorithm = matmul_op().best(product).algorithm;
  for (int64_t step = 0; step < p.steps(); ++step) {
    algorithm->run(product);
    CLIFFLESS_DISPATCH(pass_gates, p, step, product.output);
    product.a = product.a.shifted(product.a.elements());
  }
}

void run_backward(const RecurrentProblem& p) {
  const int64_t bytes = size_of(p.inputs.dtype), rows = p.steps() * p.batch(),
                state_bytes = p.initial.elements() * bytes;
  // Only in a GRU does it differ from the inputs' gradient.
  const Workspace<char> own(p.cell == RecurrentProblem::kGru ? p.inputs.elements() * bytes : 0),
      direct(state_bytes);
  const View hidden =
      matrix_at(own.data() != nullptr ? own.data() : p.inputs.data, p, rows, p.weight.size[0]);
  MatmulProblem product = product_of(p, hidden.data);
  product.addend = contiguous_like(p.initial, direct.data(), p.inputs.dtype);
  const auto* const algorithm = matmul_op().best(product).algorithm;
  std::memset(p.initial.data, 0, state_bytes);
  for (int64_t step = p.steps() - 1; step >= 0; --step) {
    product.a = hidden.sliced(0, step * p.batch(), p.batch());
    CLIFFLESS_DISPATCH(pass_gates, p, step, product.a);
    std::memcpy(direct.data(), p.initial.data, state_bytes);
    algorithm->run(product);
  }
  matmul_op().run({permuted(hidden, {1, 0}),
                   matrix_at(p.states.data, p, rows, p.width()),
                   {},
                   p.weight_gradient});
  if (!p.bias_gradient.present()) return;
  double one = 0;
  const View ones{&one, p.inputs.dtype, 2, {1, rows}};
  write(ones, 0, 1);
  matmul_op().run({ones, hidden, {}, permuted(p.bias_gradient, {-1, 0})});
}

double estimate(const RecurrentProblem& p) {
  const double step = matmul_op().best(product_of(p, nullptr)).seconds +
                      threaded(real(p.batch() * p.weight.size[0]) * 2 * kCycle);
  return 3e-6 + real(p.steps()) * step * (p.gradient.present() ? 2 : 1);
}

}  // namespace

Algorithm<RecurrentProblem> steps() {
  return {"steps", &accept_all<RecurrentProblem>, &estimate, [](const RecurrentProblem& p) {
            p.gradient.present() ? run_backward(p) : run_forward(p);
          }};
}

}  // namespace cliffless::recurring
#endif
