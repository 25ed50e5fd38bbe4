// copy_, and the elementwise ops that stock runs without vectors: on short rows, on mixed dtypes,
// and every comparison, choice and remainder.
#include <ATen/ops/add_cpu_dispatch.h>
#include <ATen/ops/copy_compositeexplicitautograd_dispatch.h>
#include <ATen/ops/div_cpu_dispatch.h>
#include <ATen/ops/eq_cpu_dispatch.h>
#include <ATen/ops/fmod_cpu_dispatch.h>
#include <ATen/ops/ge_cpu_dispatch.h>
#include <ATen/ops/gt_cpu_dispatch.h>
#include <ATen/ops/le_cpu_dispatch.h>
#include <ATen/ops/lt_cpu_dispatch.h>
#include <ATen/ops/masked_fill_cpu_dispatch.h>
#include <ATen/ops/mul_cpu_dispatch.h>
#include <ATen/ops/ne_cpu_dispatch.h>
#include <ATen/ops/remainder_cpu_dispatch.h>
#include <ATen/ops/sub_cpu_dispatch.h>
#include <ATen/ops/where_cpu_dispatch.h>

#include "elementwise_hook.h"
#include "small.h"

namespace cliffless::adapter {
namespace {

using Tensor = at::Tensor;
using at::Scalar;

// Whether both have one dtype, and long rows that are dense or repeat one value.
bool stock_has_vectors(const Tensor& a, const Tensor& b) {
  const Tensor& large = a.numel() >= b.numel() ? a : b;
  const Tensor& other = &large == &a ? b : a;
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

bool goes_to_stock(Function function, const Tensor& a, const Tensor& b) {
  if ((is_small(a) && is_small(b)) || !serving()) return true;
  const bool vectors = function <= Function::kMultiply ||
                       (function == Function::kDivide &&
                        (a.is_floating_point() || (b.dim() > 0 && b.is_floating_point())));
  return vectors && stock_has_vectors(a, b);
}

// Each of these has the signature of stock's kernel. With kSwapped, a > b is computed as b < a.
template <Function kFunction, Tensor (*kStock)(const Tensor&, const Tensor&), bool kSwapped = false>
Tensor binary(const Tensor& a, const Tensor& b) {
  if (goes_to_stock(kFunction, a, b)) return kStock(a, b);
  const auto stock = [&](const ElementwiseHook&) { return kStock(a, b); };
  return serve(
      ElementwiseHook{.kernel = stock, .function = kFunction, .a{&a}, .b{&b}, .swapped = kSwapped});
}

template <Function kFunction, Tensor (*kStock)(const Tensor&, const Scalar&), bool kSwapped = false>
Tensor with_number(const Tensor& a, const Scalar& b) {
  if (is_small(a) || !serving()) return kStock(a, b);
  const auto stock = [&](const ElementwiseHook&) { return kStock(a, b); };
  return serve(ElementwiseHook{
      .kernel = stock, .function = kFunction, .a{&a}, .b{nullptr, &b}, .swapped = kSwapped});
}

template <Function kFunction, Tensor& (*kStock)(Tensor&, const Tensor&)>
Tensor& in_place(Tensor& a, const Tensor& b) {
  if (goes_to_stock(kFunction, a, b)) return kStock(a, b);
  const auto stock = [](const ElementwiseHook& h) { return kStock(*h.target, *h.b.tensor); };
  serve(ElementwiseHook{.kernel = stock, .function = kFunction, .a{&a}, .b{&b}, .target = &a});
  return a;
}

// Stock has errors for the others.
bool takes_alpha(const Tensor& a, const Tensor& b, const Scalar& alpha, int sign) {
  if (sign < 0 && (a.scalar_type() == at::kBool || b.scalar_type() == at::kBool)) return false;
  if (alpha.isIntegral(false) && alpha.equal(1)) return true;
  return (a.is_floating_point() || b.is_floating_point()) &&
         (alpha.isFloatingPoint() || alpha.isIntegral(false)) && std::fabs(alpha.toDouble()) < 1e30;
}

template <int kSign, Tensor (*kStock)(const Tensor&, const Tensor&, const Scalar&)>
Tensor sum(const Tensor& a, const Tensor& b, const Scalar& alpha) {
  if (goes_to_stock(Function::kAdd, a, b) || !takes_alpha(a, b, alpha, kSign))
    return kStock(a, b, alpha);
  const auto stock = [&](const ElementwiseHook&) { return kStock(a, b, alpha); };
  return serve(ElementwiseHook{.kernel = stock,
                               .function = Function::kAdd,
                               .a{&a},
                               .b{&b},
                               .alpha = kSign * alpha.toDouble()});
}

template <int kSign, Tensor& (*kStock)(Tensor&, const Tensor&, const Scalar&)>
Tensor& sum_in_place(Tensor& a, const Tensor& b, const Scalar& alpha) {
  if (goes_to_stock(Function::kAdd, a, b) || !takes_alpha(a, b, alpha, kSign))
    return kStock(a, b, alpha);
  const auto stock = [&](const ElementwiseHook& h) {
    return kStock(*h.target, *h.b.tensor, alpha);
  };
  serve(ElementwiseHook{.kernel = stock,
                        .function = Function::kAdd,
                        .a{&a},
                        .b{&b},
                        .target = &a,
                        .alpha = kSign * alpha.toDouble()});
  return a;
}

Tensor choose(const Tensor& condition, const Tensor& a, const Tensor& b) {
  if ((is_small(condition) && is_small(a) && is_small(b)) || !serving())
    return at::cpu::where(condition, a, b);
  const auto stock = [&](const ElementwiseHook&) { return at::cpu::where(condition, a, b); };
  return serve(ElementwiseHook{
      .kernel = stock, .function = Function::kWhere, .a{&a}, .b{&b}, .condition = &condition});
}

Tensor& fill_masked(Tensor& self, const Tensor& mask, const Scalar& value) {
  if (is_small(self) || !serving()) return at::cpu::masked_fill_(self, mask, value);
  const auto stock = [&](const ElementwiseHook& h) {
    return at::cpu::masked_fill_(*h.target, *h.condition, value);
  };
  serve(ElementwiseHook{.kernel = stock,
                        .function = Function::kWhere,
                        .a{&self},
                        .b{nullptr, &value},
                        .condition = &mask,
                        .target = &self,
                        .swapped = true});
  return self;
}

Tensor& copy_into(Tensor& self, const Tensor& source, bool non_blocking) {
  if (is_small(self) || !serving() || !source.defined() || !self.is_cpu() || !source.is_cpu() ||
      (self.scalar_type() == source.scalar_type() && stock_has_vectors(self, source))) {
    return at::compositeexplicitautograd::copy_(self, source, non_blocking);
  }
  const auto stock = [&](const ElementwiseHook& h) {
    return at::compositeexplicitautograd::copy_(*h.target, *h.a.tensor, non_blocking);
  };
  serve(CopyHook{{.kernel = stock, .function = Function::kCopy, .a{&source}, .target = &self}});
  return self;
}

#define CLIFFLESS_HOOK_ARITHMETIC(name, function)                                     \
  aten.impl(#name ".Tensor", TORCH_FN((binary<Function::function, &at::cpu::name>))); \
  aten.impl(#name "_.Tensor", TORCH_FN((in_place<Function::function, &at::cpu::name##_>)))
#define CLIFFLESS_HOOK_COMPARISON(name, function, swapped)                                     \
  aten.impl(#name ".Tensor", TORCH_FN((binary<Function::function, &at::cpu::name, swapped>))); \
  aten.impl(#name ".Scalar", TORCH_FN((with_number<Function::function, &at::cpu::name, swapped>)))

const Hooks elementwise_hooks([](torch::Library& aten) {
  aten.impl("add.Tensor", TORCH_FN((sum<1, &at::cpu::add>)));
  aten.impl("sub.Tensor", TORCH_FN((sum<-1, &at::cpu::sub>)));
  aten.impl("add_.Tensor", TORCH_FN((sum_in_place<1, &at::cpu::add_>)));
  aten.impl("sub_.Tensor", TORCH_FN((sum_in_place<-1, &at::cpu::sub_>)));
  CLIFFLESS_HOOK_ARITHMETIC(mul, kMultiply);
  CLIFFLESS_HOOK_ARITHMETIC(div, kDivide);
  CLIFFLESS_HOOK_ARITHMETIC(fmod, kFmod);
  CLIFFLESS_HOOK_ARITHMETIC(remainder, kRemainder);
  CLIFFLESS_HOOK_COMPARISON(eq, kEqual, false);
  CLIFFLESS_HOOK_COMPARISON(ne, kNotEqual, false);
  CLIFFLESS_HOOK_COMPARISON(lt, kLess, false);
  CLIFFLESS_HOOK_COMPARISON(le, kLessOrEqual, false);
  CLIFFLESS_HOOK_COMPARISON(gt, kLess, true);
  CLIFFLESS_HOOK_COMPARISON(ge, kLessOrEqual, true);
  aten.impl("where.self", TORCH_FN(choose));
  aten.impl("masked_fill_.Scalar", TORCH_FN(fill_masked));
  aten.impl("copy_", TORCH_FN(copy_into));
});

}  // namespace
}  // namespace cliffless::adapter
