// A strided view of one of a graph's buffers, which has no memory yet.
#pragma once

#include <optional>
#include <vector>

#include "cliffless/view.h"

namespace cliffless::graph {

using Sizes = std::vector<int64_t>;

// Unlike a View, it has any rank from 0, and may be empty. Strides are not negative.
struct Ref {
  int buffer = -1;
  DType dtype = DType::kFloat32;
  int64_t offset = 0;  // in elements
  Sizes size, stride;

  bool present() const { return buffer >= 0; }
  int rank() const { return static_cast<int>(size.size()); }
  int64_t elements() const;
  bool operator==(const Ref&) const = default;

  // Whether our kernels take it.
  bool is_viewable() const { return rank() <= kMaxRank && elements() > 0; }
  // With at least one dimension. An absent Ref gives an absent View.
  View view(char* base) const;

  // These ignore the strides of dimensions of size 1.
  bool lies_like(const Ref& other) const;
  bool is_contiguous() const;
  bool is_dense() const;  // without gaps or overlaps, in any order
  bool repeats() const;   // along some dimension

  Ref sliced(int dim, int64_t first, int64_t count) const;
  // By PyTorch's rule, for a shape that it allows.
  Ref broadcast_to(const Sizes& shape) const;
};

Sizes contiguous_strides(const Sizes& size);
// Dense, with the dimensions in the order of another tensor's strides.
Sizes strides_in_order_of(const Sizes& size, const Sizes& other);
// Dense, with dimension 1 last.
Sizes channels_last_strides(const Sizes& size);

// `from` is dense, and `to` has its shape. `ref` is a view of some of the elements of `from`.
// Returns the view of the corresponding elements of `to`, if strides can express it.
std::optional<Ref> remap(const Ref& ref, const Ref& from, const Ref& to);

}  // namespace cliffless::graph
