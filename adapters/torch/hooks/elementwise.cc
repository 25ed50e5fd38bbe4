// The rows of copies, arithmetic and comparisons. Each names PyTorch's function and ours.
#include <ATen/ops/copy_compositeexplicitautograd_dispatch.h>

#include "hooks/map_hook.h"

namespace cliffless::adapter {
namespace {

// Whether the first two arguments have one dtype, and long rows that are dense or repeat one value.
bool stock_has_vectors(const MapHook& call) {
  const at::Tensor &a = call.tensor(0), &b = call.tensor(1);
  const at::Tensor& large = a.numel() >= b.numel() ? a : b;
  const at::Tensor& other = &large == &a ? b : a;
  const at::ScalarType type = large.scalar_type();
  if (other.dim() > 0 ? other.scalar_type() != type
                      : !at::isFloatingType(type) && at::isFloatingType(other.scalar_type())) {
    return false;
  }
  const at::IntArrayRef sizes = large.sizes(), strides = large.strides();
  if ((other.dim() == 0 || (other.sizes() == sizes && other.strides() == strides)) &&
      large.is_non_overlapping_and_dense()) {
    return true;
  }
  for (int64_t dim = 0; dim < large.dim(); ++dim) {
    if (strides[dim] != 1 || sizes[dim] == 1) continue;
    const int64_t same = dim + other.dim() - large.dim();
    return sizes[dim] >= kLongRow && (same < 0 || other.size(same) == 1 || other.stride(same) <= 1);
  }
  return false;
}

// Subtracting a bool is an error.
bool stock_subtracts(const MapHook& call) {
  return call.tensor(0).scalar_type() == at::kBool || call.tensor(1).scalar_type() == at::kBool ||
         stock_has_vectors(call);
}

bool stock_divides(const MapHook& call) {
  const at::Tensor &a = call.tensor(0), &b = call.tensor(1);
  return (a.is_floating_point() || (b.dim() > 0 && b.is_floating_point())) &&
         stock_has_vectors(call);
}

bool stock_copies(const MapHook& call) {
  const at::Tensor &to = call.tensor(0), &from = call.tensor(1);
  return is_small(to) || !from.defined() || !to.is_cpu() || !from.is_cpu() ||
         (to.scalar_type() == from.scalar_type() && stock_has_vectors(call));
}

bool stock_clamps(const MapHook& call) {
  return !at::isReducedFloatingType(call.tensor(0).scalar_type()) ||
         (call.arguments[1].is_none && call.arguments[2].is_none);
}

const Hooks elementwise_hooks([](torch::Library& aten) {
  const auto hook = [&](const auto& forms, const MapRow& row) { hook_map(aten, forms, {row}); };
  const auto compare = [&](const auto& tensors, const auto& number, const char* ours,
                           const char* order) {
    hook(tensors, {.function = ours, .stock_cycles = 2.5, .operands = order});
    hook(number, {.function = ours, .stock_cycles = 2.5, .operands = order});
  };
#define BOTH(name) CLIFFLESS_FORMS(name, Tensor), CLIFFLESS_FORMS(name, Scalar)
  compare(BOTH(eq), "eq", "01");
  compare(BOTH(ne), "ne", "01");
  compare(BOTH(lt), "lt", "01");
  compare(BOTH(le), "le", "01");
  compare(BOTH(gt), "lt", "10");
  compare(BOTH(ge), "le", "10");
#undef BOTH

  hook(CLIFFLESS_FORMS_AND_IN_PLACE(add, Tensor),
       {.function = "add", .stock_cycles = 2.5, .leaves = &stock_has_vectors});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(sub, Tensor),
       {.function = "add", .stock_cycles = 2.5, .parameter_sign = -1, .leaves = &stock_subtracts});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(mul, Tensor),
       {.function = "mul", .stock_cycles = 2.5, .leaves = &stock_has_vectors});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(div, Tensor),
       {.function = "div", .stock_cycles = 2.5, .gives_floats = true, .leaves = &stock_divides});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(fmod, Tensor), {"fmod", 8});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(remainder, Tensor), {"remainder", 8});
  hook(CLIFFLESS_FORMS(where, self), {.function = "where", .stock_cycles = 2.5, .operands = "120"});

  hook_map(aten, "floor_divide", &at::cpu::floor_divide, {{"floor_divide", 6}});
  hook_map(aten, "div.Tensor_mode", static_cast<at::_ops::div_Tensor_mode::schema*>(&at::cpu::div),
           {{.function = "floor_divide", .stock_cycles = 6, .leaves = [](const MapHook& call) {
               return call.arguments[2].word != "floor";
             }}});
  hook(CLIFFLESS_FORMS_AND_IN_PLACE(clamp), {.function = "clamp",
                                             .stock_cycles = 2,
                                             .leaves = &stock_clamps,
                                             .absent = {{-HUGE_VAL, HUGE_VAL}}});
  // The plain forms of these two are made of the ones that work in place.
  hook_map(aten, "masked_fill_.Scalar",
           static_cast<at::_ops::masked_fill__Scalar::schema*>(&at::cpu::masked_fill_),
           {{.function = "where", .stock_cycles = 2.5, .operands = "201"}});
  hook_map(aten, "copy_", &at::compositeexplicitautograd::copy_,
           {{.function = "copy", .stock_cycles = 2.5, .operands = "1", .leaves = &stock_copies}});
});

}  // namespace
}  // namespace cliffless::adapter
