// The stand-in on which an elementwise call that works in place has its trials.
#include <ATen/ops/copy_compositeexplicitautograd_dispatch.h>

#include <numeric>

#include "hooks/map_hook.h"

namespace cliffless::adapter {
namespace {

constexpr int64_t kLargestPart = 8 << 20;  // bytes

// Halving the longest side keeps the short rows that make such calls slow.
c10::DimVector sizes_of_part(const at::Tensor& target) {
  c10::DimVector sizes(target.sizes());
  while (c10::multiply_integers(sizes) * target.element_size() > kLargestPart) {
    int64_t& longest = *std::max_element(sizes.begin(), sizes.end());
    longest = ceil_div(longest, 2);
  }
  return sizes;
}

// Its dimensions lie in the target's order. Each of the target's gaps shrinks to one element, which
// is enough to keep loops from merging or vectors from loading.
at::Tensor empty_part(const at::Tensor& target, at::IntArrayRef sizes) {
  c10::DimVector order(sizes.size()), strides(sizes.size(), 1);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t dim) { return target.stride(dim); });
  int64_t dense = 1, own = 1;
  for (const int64_t dim : order) {
    if (target.size(dim) == 1) continue;
    strides[dim] = target.stride(dim) == dense ? own : own + 1;
    dense = target.stride(dim) * target.size(dim);
    own = strides[dim] * sizes[dim];
  }
  return at::detail::empty_strided_cpu(sizes, strides, target.scalar_type());
}

// The elements of an operand that broadcast to the part.
at::Tensor corner(const at::Tensor& operand, at::IntArrayRef part) {
  if (operand.dim() == 0) return operand;
  c10::DimVector sizes(operand.sizes());
  for (size_t i = 1; i <= std::min(sizes.size(), part.size()); ++i)
    sizes[sizes.size() - i] = std::min(sizes[sizes.size() - i], part[part.size() - i]);
  return at::cpu::as_strided(operand, sizes, operand.strides());
}

}  // namespace

MapHook::Part::Part(const MapHook& whole) : hook(whole) {
  const c10::DimVector sizes = sizes_of_part(*whole.target);
  target = empty_part(*whole.target, sizes);
  hook.target = &target;
  for (size_t i = 0; i < kMostArguments; ++i) {
    const at::Tensor*& tensor = hook.arguments[i].tensor;
    if (tensor == nullptr) continue;
    corners[i] = corner(*tensor, sizes);
    const bool is_target = tensor->is_same(*whole.target);
    if (is_target && hook.is_operand(hook.arguments[i]))
      at::compositeexplicitautograd::copy_(target, corners[i]);
    tensor = is_target ? &target : &corners[i];
  }
}

std::unique_ptr<MapHook::Part> MapHook::part() const { return std::make_unique<Part>(*this); }

}  // namespace cliffless::adapter
