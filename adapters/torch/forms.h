// One of PyTorch's functions comes in up to three forms: plain, `out=` and in place. A family's
// hook is one template over their signatures, so a function needs only a row that names it.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "serve.h"

namespace cliffless::adapter {

template <class AtenOp, class = typename AtenOp::schema>
struct Forms;

template <class AtenOp, class Result, class First, class... Rest>
struct Forms<AtenOp, Result(First, Rest...)> {
  using T = at::Tensor&;
  static constexpr bool kPair = std::is_same_v<Result, Pair>;
  using Outs = std::conditional_t<kPair, std::tuple<T, T>, std::tuple<T>>;
  using Out = std::conditional_t<kPair, Outs(First, Rest..., T, T), T(First, Rest..., T)>;

  // Stock's kernels.
  Result (*plain)(First, Rest...);
  Out* out;
  T (*in_place)(T, Rest...) = nullptr;

  static std::string name(const std::string& ending = "") {
    const std::string overload = AtenOp::overload_name;
    return AtenOp::name + ending + (overload.empty() ? "" : '.' + overload);
  }

  // As in eq.Tensor_out, max.dim_max, add.out and softplus_backward.grad_input.
  static std::string name_with_out() {
    const std::string stem = AtenOp::name, overload = AtenOp::overload_name;
    const std::string guesses[] = {overload + "_out", overload + '_' + stem.substr(6), "out"};
    const auto* found = std::ranges::find_if(guesses, [&](const std::string& guess) {
      return c10::Dispatcher::singleton().findSchema({stem, guess}).has_value();
    });
    return stem + '.' + (found != std::end(guesses) ? *found : "grad_input");
  }
};

// The arguments are the function's name and, if it has one, its overload's.
#define CLIFFLESS_FORMS(name, ...) \
  Forms<at::_ops::name##__VA_OPT__(_##__VA_ARGS__)> { &at::cpu::name, &at::cpu::name##_outf }
#define CLIFFLESS_FORMS_AND_IN_PLACE(name, ...)              \
  Forms<at::_ops::name##__VA_OPT__(_##__VA_ARGS__)> {        \
    &at::cpu::name, &at::cpu::name##_outf, &at::cpu::name##_ \
  }

}  // namespace cliffless::adapter
