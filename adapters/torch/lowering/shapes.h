// Reshaping and constants, on any device. Lazy and XLA tensors have no views below
// functionalization, where lowerings run; their compilers remove the copies that stand in for them.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/expand_copy.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/permute_copy.h>
#include <ATen/ops/slice_copy.h>
#include <ATen/ops/view_copy.h>

#include <vector>

#include "cliffless/view.h"

namespace cliffless::adapter::lowering {

using Sizes = std::vector<int64_t>;

inline Sizes sizes_of(const View& view) {
  return {view.size.begin(), view.size.begin() + view.rank};
}

inline bool is_graph(const at::Tensor& t) { return t.is_lazy() || t.is_xla(); }

inline at::Tensor reshaped(const at::Tensor& t, at::IntArrayRef sizes) {
  return is_graph(t) ? at::view_copy(t, sizes) : t.reshape(sizes);
}

inline at::Tensor expanded(const at::Tensor& t, at::IntArrayRef sizes) {
  return is_graph(t) ? at::expand_copy(t, sizes) : t.expand(sizes);
}

// One index of a dimension, which stays with size 1.
inline at::Tensor picked(const at::Tensor& t, int64_t dim, int64_t index) {
  return is_graph(t) ? at::slice_copy(t, dim, index, index + 1) : t.slice(dim, index, index + 1);
}

inline at::Tensor moved(const at::Tensor& t, int64_t from, int64_t to) {
  Sizes order;
  for (int64_t dim = 0; dim < t.dim(); ++dim) {
    if (dim != from) order.push_back(dim);
  }
  order.insert(order.begin() + to, from);
  return is_graph(t) ? at::permute_copy(t, order) : t.permute(order);
}

// 16-bit floats are computed in float32.
inline at::Tensor widened(const at::Tensor& t) {
  return t.to(t.scalar_type() == at::kDouble ? at::kDouble : at::kFloat);
}

// A result as stock would return it.
inline at::Tensor finished(const at::Tensor& t, const at::Tensor& like,
                           at::MemoryFormat format = at::MemoryFormat::Contiguous) {
  const at::Tensor narrow = t.to(like.scalar_type());
  return is_graph(t) ? narrow : narrow.contiguous(format);
}

// Uploads a table that depends on shapes alone. It is data to a compiler, not part of the graph.
inline at::Tensor constant(std::vector<double> values, at::IntArrayRef sizes, at::Device device,
                           at::ScalarType type) {
  return at::from_blob(values.data(), sizes, at::kDouble).to(type, false, true).to(device);
}

// The same for values that lie along one of `rank` dimensions.
inline at::Tensor constant_along(std::vector<double> values, int64_t dim, int64_t rank,
                                 at::Device device, at::ScalarType type) {
  Sizes sizes(rank, 1);
  sizes[dim] = std::ssize(values);
  return constant(std::move(values), sizes, device, type);
}

inline at::Tensor zeros(at::IntArrayRef sizes, const at::Tensor& like) {
  const Sizes ones(sizes.size(), 1);
  return expanded(constant({0}, ones, like.device(), like.scalar_type()), sizes);
}

// Adds to a sum that starts out undefined.
inline void accumulate(at::Tensor& sum, const at::Tensor& term) {
  sum = sum.defined() ? sum.add(term) : term;
}

}  // namespace cliffless::adapter::lowering
