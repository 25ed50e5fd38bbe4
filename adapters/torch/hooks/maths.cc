// The rows of maths, activations and losses. Each names PyTorch's function and ours.
#include <ATen/CompositeImplicitAutogradFunctions.h>
#include <ATen/Functions.h>
#include <ATen/core/Reduction.h>

#include <ATen/ExpandUtils.h>
#include "composite.h"
#include "forms.h"

#include "hooks/map_hook.h"

namespace cliffless::adapter {
namespace {

// A function that gives floats for integers too.
MapRow real_function(const char* name, double stock_cycles) {
  return {name, stock_cycles, /*tail_cycles=*/4, /*gives_floats=*/true};
}

template <int kPosition>
bool is_not_tanh(const MapHook& call) {
  return call.arguments[kPosition].word != "tanh";
}

template <int kPosition>
bool is_not_exact(const MapHook& call) {
  return call.arguments[kPosition].word != "none";
}

bool has_exponent(const MapHook& call, std::initializer_list<double> exponents) {
  const at::Scalar exponent = call.arguments[1].number.value_or(0);
  return !exponent.isComplex() && std::ranges::count(exponents, exponent.toDouble()) > 0;
}

// Stock has vector loops for the usual exponents, but not in float16 and not for integers.
bool is_not_slow_square(const MapHook& call) {
  const at::ScalarType type = call.tensor(0).scalar_type();
  const bool whole = call.arguments[1].number.value_or(0).isIntegral(/*includeBool=*/false);
  return !has_exponent(call, {2}) ||
         !(type == at::kHalf || (whole && at::isIntegralType(type, /*includeBool=*/false)));
}

bool is_usual_power(const MapHook& call) {
  return has_exponent(call, {0, 1, 2, 0.5, -0.5, -1}) ||
         (call.tensor(0).scalar_type() != at::kHalf && has_exponent(call, {3, -2}));
}

// Stock ignores a least probability below 0, and rounds one to 16 bits.
bool is_odd_logit(const MapHook& call) {
  const std::optional<at::Scalar>& least = call.arguments[1].number;
  return least && !(least->toDouble() >= 0 && least->toDouble() <= 0.5 &&
                    !at::isReducedFloatingType(call.tensor(0).scalar_type()));
}

// The loss of each element is a function of ours. Weights and the reduction follow, as in stock.
bool is_plain_loss(const at::Tensor& input, const at::Tensor& target,
                   const OptionalTensor& weight) {
  return serving() && !is_small(input) && input.is_non_overlapping_and_dense() &&
         input.sizes() == target.sizes() && input.scalar_type() == target.scalar_type() &&
         !at::isReducedFloatingType(input.scalar_type()) &&
         !(weight && weight->defined() && !at::is_expandable_to(weight->sizes(), input.sizes()));
}

void hook_losses(torch::Library& aten) {
  using at::Tensor;
  const auto losses = map_kernel(
      +[](const Tensor& input, const Tensor& target) {
        return at::cpu::binary_cross_entropy(input, target, {}, at::Reduction::None);
      },
      {{"binary_cross_entropy", 30}});
  aten.impl("binary_cross_entropy", [=](const Tensor& input, const Tensor& target,
                                        const OptionalTensor& weight, int64_t reduction) {
    if (!is_plain_loss(input, target, weight))
      return at::cpu::binary_cross_entropy(input, target, weight, reduction);
    const Tensor each = losses(input, target);
    if (weight && weight->defined()) each.mul_(*weight);
    return reduction == at::Reduction::Mean  ? each.mean()
           : reduction == at::Reduction::Sum ? each.sum()
                                             : each;
  });
  const auto gradients = map_kernel(
      +[](const Tensor& gradient, const Tensor& input, const Tensor& target) {
        return at::cpu::binary_cross_entropy_backward(gradient, input, target, {},
                                                      at::Reduction::None);
      },
      {{"binary_cross_entropy_backward", 4}});
  aten.impl("binary_cross_entropy_backward", [=](const Tensor& gradient, const Tensor& input,
                                                 const Tensor& target, const OptionalTensor& weight,
                                                 int64_t reduction) {
    if (!is_plain_loss(input, target, weight) || gradient.scalar_type() != input.scalar_type() ||
        (gradient.dim() > 0 &&
         (gradient.sizes() != input.sizes() || gradient.strides() != input.strides()))) {
      return at::cpu::binary_cross_entropy_backward(gradient, input, target, weight, reduction);
    }
    const Tensor each = gradients(gradient, input, target);
    if (weight && weight->defined()) each.mul_(*weight);
    return reduction == at::Reduction::Mean ? each.div_(input.numel()) : each;
  });
}

const Hooks maths_hooks([](torch::Library& aten) {
#define HOOK(name, stock_cycles) \
  hook_map(aten, CLIFFLESS_FORMS_AND_IN_PLACE(name), {real_function(#name, stock_cycles)})
  // Stock's square root of 0 or of a denormal takes 15 times as long as this.
  HOOK(sqrt, 2.5);
  HOOK(rsqrt, 1);
  HOOK(exp, 2.5);
  HOOK(expm1, 4);
  HOOK(log, 2.5);
  HOOK(log1p, 4);
  HOOK(log2, 3.5);
  HOOK(log10, 3.5);
  HOOK(sin, 3);
  HOOK(cos, 3);
  HOOK(tan, 7);
  HOOK(asin, 3);
  HOOK(acos, 3);
  HOOK(atan, 3);
  HOOK(atan2, 9);
  HOOK(sinh, 10);
  HOOK(cosh, 10);
  HOOK(asinh, 50);
  HOOK(acosh, 20);
  HOOK(atanh, 15);
  HOOK(erf, 3);
  HOOK(erfinv, 6);
  HOOK(lgamma, 30);
  HOOK(digamma, 30);
  HOOK(sigmoid, 1.8);
  HOOK(tanh, 6);
#undef HOOK
  const auto hook = [&](const auto& forms, const MapRow& row) { hook_map(aten, forms, {row}); };
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(xlogy, Tensor), real_function("xlogy", 15));
  hook(CLIFFLESS_FORMS(logaddexp), {"logaddexp", 8, 8});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(logit), {.function = "logit",
                                             .stock_cycles = 3.5,
                                             .gives_floats = true,
                                             .leaves = &is_odd_logit,
                                             .absent = {{-HUGE_VAL}}});
  const MapRows powers{
      {.function = "square",
       .stock_cycles = 7,
       .leaves = &is_not_slow_square,
       .has_parameters = false},
      {.function = "pow", .stock_cycles = 25, .leaves = &is_usual_power, .rounds_numbers = true}};
  hook_map(aten, CLIFFLESS_FORMS(pow, Tensor_Scalar), powers);
  hook_map(aten, "pow_.Scalar", static_cast<at::_ops::pow__Scalar::schema*>(&at::cpu::pow_),
           powers);
  hook(CLIFFLESS_FORMS(pow, Tensor_Tensor), {"pow", 25});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(silu), {"silu", 1.4, 8});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(mish), {"mish", 6, 8});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(elu), {"elu", 4, 8});
  hook(CLIFFLESS_FORMS(softplus), {"softplus", 6, 8});
  hook(CLIFFLESS_FORMS(softplus_backward), {"softplus_backward", 2, 8});
  hook_map(
      aten, CLIFFLESS_FORMS_AND_IN_PLACE(gelu),
      {{.function = "gelu", .stock_cycles = 2.5, .leaves = &is_not_exact<1>},
       {.function = "gelu_tanh", .stock_cycles = 6, .tail_cycles = 8, .leaves = &is_not_tanh<1>}});
  hook_map(aten, CLIFFLESS_FORMS(gelu_backward),
           {{.function = "gelu_backward", .stock_cycles = 3.5, .leaves = &is_not_exact<2>},
            {.function = "gelu_tanh_backward", .stock_cycles = 8, .leaves = &is_not_tanh<2>}});
  hook(CLIFFLESS_FORMS(silu_backward), {"silu_backward", 2.5, 8});
  hook_map(aten, "mish_backward", &at::cpu::mish_backward, {{"mish_backward", 15}});
  hook(CLIFFLESS_FORMS(hypot), {"hypot", 5});
  hook(CLIFFLESS_FORMS(fmax), {"fmax", 8});
  hook(CLIFFLESS_FORMS(fmin), {"fmin", 8});
  hook(CLIFFLESS_FORMS(special_entr), real_function("entr", 12));
  hook_losses(aten);
});

const CompositeHooks composite_maths_hooks([](torch::Library& aten) {
  const auto hook = [&](const char* name, at::Tensor (*stock)(const at::Tensor&),
                        const MapRow& row) {
    aten.impl(name, [=, kernel = map_kernel(stock, {row})](const at::Tensor& input) {
      return may_serve_whole(input) && input.is_floating_point() ? kernel(input) : stock(input);
    });
  };
  hook("isfinite", &at::compositeimplicitautograd::isfinite, {"isfinite", 6});
  hook("log_sigmoid", &at::compositeimplicitautograd::log_sigmoid,
       {.function = "log_sigmoid", .stock_cycles = 7, .gives_contiguous = true});
});

}  // namespace
}  // namespace cliffless::adapter
