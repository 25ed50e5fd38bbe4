// GRU and the plain RNNs, which PyTorch runs as a dozen small ops for each step. Layers, directions
// and dropout are written in its ops here, around the steps of one layer.
#include <ATen/CompositeImplicitAutogradFunctions.h>
#include <ATen/Functions.h>

#include "core/layout.h"
#include "gradients.h"
#include "ops/recurrent/problem.h"
#include "precision.h"
#include "simple_hook.h"

namespace cliffless::adapter {
namespace {

using Cell = RecurrentProblem::Cell;

// The tensors of a RecurrentProblem, and of its results.
struct RecurrentCall {
  Cell cell;
  at::Tensor inputs, initial, weight, bias;

  Pair plain(bool saves_gates) const {
    Tensors states{initial}, gates;
    for (const at::Tensor& input : inputs.unbind()) {
      const at::Tensor last = states.back(), hidden = at::linear(last, weight, bias);
      if (cell != RecurrentProblem::kGru) {
        states.push_back(cell == RecurrentProblem::kTanh ? input.add(hidden).tanh()
                                                         : input.add(hidden).relu());
        continue;
      }
      const Tensors x = input.chunk(3, 1), h = hidden.chunk(3, 1);
      const at::Tensor reset = x[0].add(h[0]).sigmoid(), update = x[1].add(h[1]).sigmoid(),
                       fresh = x[2].addcmul(reset, h[2]).tanh();
      states.push_back(fresh.addcmul(update, last.sub(fresh)));
      if (saves_gates) gates.push_back(at::cat({reset, update, fresh, h[2]}, 1));
    }
    return {at::stack(states), gates.empty() ? at::Tensor() : at::stack(gates)};
  }

  void describe(RecurrentProblem& p, Borrower& borrow) const {
    p = {cell, borrow(inputs), borrow(initial), borrow(weight), borrow(bias)};
  }

  Pair run(bool saves_gates) const {
    const auto stock = [&] { return plain(saves_gates); };
    const auto describe_forward = [&](RecurrentProblem& p, Borrower& borrow) -> Refusal {
      describe(p, borrow);
      p.states = planned({p.steps() + 1, p.batch(), p.width()}, p.inputs.dtype);
      if (saves_gates && cell == RecurrentProblem::kGru)
        p.gates = planned({p.steps(), p.batch(), 4 * p.width()}, p.inputs.dtype);
      return nullptr;
    };
    const auto results = [](RecurrentProblem& p) {
      return Pair{allocate(p.states), allocate(p.gates)};
    };
    const auto work = [](const RecurrentProblem& p) {
      const double product =
          multiply_add_seconds(real(p.batch() * p.weight.elements()), p.inputs.dtype) /
          stock_product_speed(p.inputs.dtype, false);
      return StockWork{.cycles = product / kCycle + 6 * real(p.batch() * p.weight.size[0]),
                       .bytes = bytes_of(p.weight),
                       .start = p.cell == RecurrentProblem::kGru ? 15e-6 : 6e-6,
                       .repeats = real(p.steps())};
    };
    return serve(
        SimpleHook<RecurrentProblem, Pair>{recurrent_op(), stock, describe_forward, results, work});
  }
};

struct RecurrentLayer : torch::autograd::Function<RecurrentLayer> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& inputs,
                            const at::Tensor& initial, const at::Tensor& weight,
                            const OptionalTensor& bias, int64_t cell) {
    const RecurrentCall call{static_cast<Cell>(cell), inputs, initial, weight,
                             bias.value_or(at::Tensor())};
    const auto [states, gates] = call.run(/*saves_gates=*/true);
    context->save_for_backward({inputs, initial, weight, call.bias, states, gates});
    context->saved_data["cell"] = cell;
    return states.slice(0, 1).clone();
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& incoming) {
    using Gradients = std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor>;
    const Tensors saved = context->get_saved_variables();
    const RecurrentCall call{static_cast<Cell>(context->saved_data["cell"].toInt()), saved[0],
                             saved[1], saved[2], saved[3]};
    const at::Tensor gradient = incoming[0].contiguous();
    const auto stock = [&] {
      const auto plain = [&](const Tensors& x) {
        return std::get<0>(RecurrentCall{call.cell, x[0], x[1], x[2], x[3]}.plain(false))
            .slice(0, 1);
      };
      const Tensors found =
          gradients_of(plain, {call.inputs, call.initial, call.weight, call.bias}, gradient);
      return Gradients{found[0], found[1], found[2], found[3]};
    };
    const auto describe = [&](RecurrentProblem& p, Borrower& borrow) -> Refusal {
      call.describe(p, borrow);
      p.states = borrow(saved[4]), p.gates = borrow(saved[5]), p.gradient = borrow(gradient);
      p.weight_gradient = p.weight, p.bias_gradient = p.bias;
      return nullptr;
    };
    const auto results = [](RecurrentProblem& p) {
      return Gradients{allocate(p.inputs), allocate(p.initial), allocate(p.weight_gradient),
                       allocate(p.bias_gradient)};
    };
    const auto work = [](const RecurrentProblem& /*p*/) { return kNeverTried; };
    const auto [inputs, initial, weight, bias] =
        c10::GradMode::is_enabled() || !may_serve_whole(gradient)
            ? stock()
            : serve(SimpleHook<RecurrentProblem, Gradients>{recurrent_op(), stock, describe,
                                                            results, work});
    return {inputs, initial, weight, bias, at::Tensor()};
  }
};

// `parameters` has the two weights, and then the two biases if there are any.
at::Tensor one_direction(Cell cell, const at::Tensor& x, const at::Tensor& initial,
                         at::TensorList parameters, bool reverse) {
  const bool has_biases = parameters.size() == 4;
  const at::Tensor inputs = at::linear(reverse ? x.flip(0) : x, parameters[0],
                                       has_biases ? parameters[2] : OptionalTensor())
                                .contiguous();
  const RecurrentCall call{cell, inputs, initial.clone(at::MemoryFormat::Contiguous),
                           parameters[1].contiguous(),
                           has_biases ? parameters[3].contiguous() : at::Tensor()};
  if (!needs_gradient(inputs) && !needs_gradient(initial) && !needs_gradient(call.weight) &&
      !needs_gradient(call.bias))
    return std::get<0>(call.run(/*saves_gates=*/false)).slice(0, 1).clone();
  return RecurrentLayer::apply(inputs, call.initial, call.weight,
                               has_biases ? call.bias : OptionalTensor(),
                               static_cast<int64_t>(cell));
}

bool is_usual_network(Cell cell, const at::Tensor& input, const at::Tensor& initial,
                      at::TensorList parameters, int64_t per_direction, int64_t layers,
                      int64_t directions, bool batch_first) {
  if (!may_record_whole(input, initial) || recurrent_op().excluded ||
      recurrent_op().forced == kStock || input.dim() != 3 || initial.dim() != 3 ||
      input.numel() == 0 || initial.numel() == 0 ||
      (input.scalar_type() != at::kFloat && input.scalar_type() != at::kDouble) ||
      initial.scalar_type() != input.scalar_type() || initial.size(0) != layers * directions ||
      initial.size(1) != input.size(batch_first ? 0 : 1) ||
      std::ssize(parameters) != layers * directions * per_direction)
    return false;
  const int64_t width = initial.size(2), all = (cell == RecurrentProblem::kGru ? 3 : 1) * width;
  for (int64_t i = 0; i < std::ssize(parameters); ++i) {
    const int64_t sizes[] = {all, i % per_direction == 1           ? width
                                  : i < directions * per_direction ? input.size(2)
                                                                   : directions * width};
    if (!may_record_whole(parameters[i]) || parameters[i].scalar_type() != input.scalar_type() ||
        parameters[i].sizes() != at::IntArrayRef(sizes, i % per_direction < 2 ? 2 : 1))
      return false;
  }
  return true;
}

template <Cell kCell, at::_ops::gru_input::schema* kStock>
Pair network(const at::Tensor& input, const at::Tensor& initial, at::TensorList parameters,
             bool has_biases, int64_t layers, double dropout, bool train, bool bidirectional,
             bool batch_first) {
  const int64_t per_direction = has_biases ? 4 : 2, directions = bidirectional ? 2 : 1;
  if (!is_usual_network(kCell, input, initial, parameters, per_direction, layers, directions,
                        batch_first))
    return kStock(input, initial, parameters, has_biases, layers, dropout, train, bidirectional,
                  batch_first);
  at::Tensor x = batch_first ? input.transpose(0, 1) : input;
  Tensors finals;
  for (int64_t layer = 0; layer < layers; ++layer) {
    if (layer > 0 && dropout != 0 && train) x = at::dropout(x, dropout, /*train=*/true);
    Tensors outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t i = layer * directions + direction;
      const at::Tensor states = one_direction(
          kCell, x, initial[i], parameters.slice(i * per_direction, per_direction), direction == 1);
      finals.push_back(states[-1]);
      outputs.push_back(direction == 1 ? states.flip(0) : states);
    }
    x = bidirectional ? at::cat(outputs, 2) : outputs[0];
  }
  return {batch_first ? x.transpose_(0, 1) : x, at::stack(finals)};
}

const CompositeHooks recurrent_hooks([](torch::Library& aten) {
  aten.impl("gru.input", &network<RecurrentProblem::kGru, &at::compositeimplicitautograd::gru>);
  aten.impl("rnn_tanh.input",
            &network<RecurrentProblem::kTanh, &at::compositeimplicitautograd::rnn_tanh>);
  aten.impl("rnn_relu.input",
            &network<RecurrentProblem::kRelu, &at::compositeimplicitautograd::rnn_relu>);
});

}  // namespace
}  // namespace cliffless::adapter
