#include "graph/ref.h"

#include <algorithm>
#include <numeric>

namespace cliffless::graph {
namespace {

// The dimensions by falling stride. Equal strides keep their order.
std::vector<int> outermost_first(const Sizes& stride) {
  std::vector<int> order(stride.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int dim) { return stride[dim]; });
  return order;
}

}  // namespace

int64_t Ref::elements() const {
  return std::accumulate(size.begin(), size.end(), int64_t{1}, std::multiplies());
}

View Ref::view(char* base) const {
  if (!present()) return {};
  View result{base != nullptr ? base + offset * size_of(dtype) : nullptr,
              dtype,
              std::max(rank(), 1),
              {1},
              {1}};
  std::ranges::copy(size, result.size.begin());
  std::ranges::copy(stride, result.stride.begin());
  return result;
}

bool Ref::lies_like(const Ref& other) const {
  if (size != other.size) return false;
  for (int dim = 0; dim < rank(); ++dim) {
    if (size[dim] != 1 && stride[dim] != other.stride[dim]) return false;
  }
  return true;
}

bool Ref::is_contiguous() const {
  return lies_like({.size = size, .stride = contiguous_strides(size)});
}

bool Ref::is_dense() const {
  return lies_like({.size = size, .stride = strides_in_order_of(size, stride)});
}

bool Ref::repeats() const {
  for (int dim = 0; dim < rank(); ++dim) {
    if (size[dim] > 1 && stride[dim] == 0) return true;
  }
  return false;
}

Ref Ref::sliced(int dim, int64_t first, int64_t count) const {
  Ref part = *this;
  part.offset += first * stride[dim];
  part.size[dim] = count;
  return part;
}

Ref Ref::broadcast_to(const Sizes& shape) const {
  Ref wide{buffer, dtype, offset, shape, Sizes(shape.size(), 0)};
  for (int dim = 0; dim < rank(); ++dim) {
    if (size[dim] != 1) wide.stride[shape.size() - rank() + dim] = stride[dim];
  }
  return wide;
}

Sizes contiguous_strides(const Sizes& size) {
  return strides_in_order_of(size, Sizes(size.size()));
}

Sizes strides_in_order_of(const Sizes& size, const Sizes& other) {
  Sizes stride(size.size());
  const std::vector<int> order = outermost_first(other);
  int64_t step = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    stride[*dim] = step;
    step *= size[*dim];
  }
  return stride;
}

Sizes channels_last_strides(const Sizes& size) {
  Sizes order(size.size(), 1);
  order[1] = 0;
  return strides_in_order_of(size, order);
}

std::optional<Ref> remap(const Ref& ref, const Ref& from, const Ref& to) {
  if (ref.dtype != from.dtype || ref.elements() == 0) return std::nullopt;
  // The dimensions, joined wherever `to` allows. `reach` is the last index that `ref` takes.
  struct Axis {
    int64_t size, from, to, reach = 0;
  };
  std::vector<Axis> axes;
  for (const int dim : outermost_first(from.stride)) {
    const Axis axis{from.size[dim], from.stride[dim], to.stride[dim]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axes.back().to == axis.to * axis.size) {
      axes.back() = {axes.back().size * axis.size, axis.from, axis.to};
    } else {
      axes.push_back(axis);
    }
  }

  Ref result{to.buffer, to.dtype, to.offset, ref.size, Sizes(ref.rank(), 0)};
  int64_t rest = ref.offset - from.offset;
  if (rest < 0 || rest >= from.elements()) return std::nullopt;
  for (Axis& axis : axes) {
    axis.reach = rest / axis.from;
    rest %= axis.from;
    result.offset += axis.reach * axis.to;
  }
  int64_t span = 1;
  for (int dim = ref.rank() - 1; dim >= 0; --dim) {
    const int64_t stride = ref.stride[dim];
    if (ref.size[dim] == 1) {
      // PyTorch looks at these strides too, when it guesses a tensor's memory format.
      const bool is_inner = dim > 0 && dim + 1 < ref.rank();
      result.stride[dim] = is_inner ? result.stride[dim + 1] * ref.size[dim + 1] : span;
    } else if (stride != 0) {
      const auto axis = std::ranges::find_if(axes, [&](const Axis& a) { return a.from <= stride; });
      if (axis == axes.end() || stride % axis->from != 0) return std::nullopt;
      axis->reach += stride / axis->from * (ref.size[dim] - 1);
      if (axis->reach >= axis->size) return std::nullopt;
      result.stride[dim] = stride / axis->from * axis->to;
      span = std::max(span, result.stride[dim] * ref.size[dim]);
    }
  }
  return result;
}

}  // namespace cliffless::graph
