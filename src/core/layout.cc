#include "core/layout.h"

#include <algorithm>
#include <string>

#include "cliffless/error.h"

namespace cliffless {

View View::contiguous(void* data, DType dtype, std::initializer_list<int64_t> sizes) {
  if (sizes.size() > kMaxRank) {
    throw Error("a view has at most " + std::to_string(kMaxRank) + " dimensions, got " +
                std::to_string(sizes.size()));
  }
  View shape{nullptr, dtype, static_cast<int>(sizes.size())};
  std::copy(sizes.begin(), sizes.end(), shape.size.begin());
  return contiguous_like(shape, data, dtype);
}

View contiguous_like(const View& view, void* data, DType dtype) {
  View result{data, dtype, view.rank, view.size};
  int64_t stride = 1;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    result.stride[dim] = stride;
    stride *= view.size[dim];
  }
  return result;
}

bool is_contiguous(const View& view) {
  int64_t expected = 1;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    if (view.size[dim] != 1 && view.stride[dim] != expected) return false;
    expected *= view.size[dim];
  }
  return true;
}

bool same_shape(const View& a, const View& b) {
  return a.rank == b.rank && std::equal(a.size.begin(), a.size.begin() + a.rank, b.size.begin());
}

int fastest_dim(const View& view) {
  int best = -1;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    if (view.size[dim] == 1 || view.stride[dim] == 0) continue;
    if (best < 0 || std::abs(view.stride[dim]) < std::abs(view.stride[best])) best = dim;
  }
  return best;
}

const char* layout_class(const View& view) {
  if (is_contiguous(view)) return "contiguous";
  int last = 0;
  bool expanded = false;
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.size[dim] == 1) continue;
    last = dim;
    expanded |= view.stride[dim] == 0;
  }
  const int fastest = fastest_dim(view);
  if (fastest == 1 && last > 1 && view.stride[1] == 1) return "channels_last";
  if (expanded) return "expanded";
  return fastest == last && view.stride[last] == 1 ? "sliced" : "strided";
}

View permuted(const View& view, std::initializer_list<int> order) {
  View result{view.data, view.dtype};
  for (const int dim : order) {
    result.size[result.rank] = dim < 0 ? 1 : view.size[dim];
    result.stride[result.rank++] = dim < 0 ? 0 : view.stride[dim];
  }
  return result;
}

View merged(const View& view) {
  View result{view.data, view.dtype, 1, {1}, {1}};
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.size[dim] == 1) continue;
    const int last = result.rank - 1;
    if (result.size[last] == 1 || result.stride[last] == view.size[dim] * view.stride[dim]) {
      result.size[last] *= view.size[dim];
    } else {
      result.size[result.rank++] = view.size[dim];
    }
    result.stride[result.rank - 1] = view.stride[dim];
  }
  return result;
}

View as_planes(const View& view) {
  const View pixels = merged(view.sliced(0, 0, 1).sliced(1, 0, 1));
  if (pixels.rank > 1) return {};
  return {view.data,
          view.dtype,
          3,
          {view.size[0], view.size[1], pixels.size[0]},
          {view.stride[0], view.stride[1], pixels.stride[0]}};
}

View as_volumes(const View& view) {
  if (view.rank == 3) return permuted(view, {0, 1, -1, -1, 2});
  return view.rank == 4 ? permuted(view, {0, 1, -1, 2, 3}) : view;
}

int64_t offset_of(const View& view, int64_t index) {
  int64_t offset = 0;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    offset += index % view.size[dim] * view.stride[dim];
    index /= view.size[dim];
  }
  return offset;
}

bool broadcast_to(View& view, const View& shape) {
  if (view.rank > shape.rank) return false;
  View result{view.data, view.dtype, shape.rank, shape.size};
  for (int dim = 0, at = shape.rank - view.rank; dim < view.rank; ++dim, ++at) {
    if (view.size[dim] != shape.size[at] && view.size[dim] != 1) return false;
    result.stride[at] = view.size[dim] == shape.size[at] ? view.stride[dim] : 0;
  }
  view = result;
  return true;
}

bool broadcast_together(View& a, View& b) {
  View shape = a.rank >= b.rank ? a : b;
  const View& shorter = a.rank >= b.rank ? b : a;
  for (int dim = 0; dim < shorter.rank; ++dim) {
    int64_t& size = shape.size[shape.rank - shorter.rank + dim];
    size = std::max(size, shorter.size[dim]);
  }
  return broadcast_to(a, shape) && broadcast_to(b, shape);
}

Range reach_of(const View& view) {
  Range reach{0, 1};
  for (int dim = 0; dim < view.rank; ++dim) {
    const int64_t extent = (view.size[dim] - 1) * view.stride[dim];
    reach.first += std::min<int64_t>(extent, 0);
    reach.count += std::abs(extent);
  }
  return reach;
}

bool may_overlap(const View& a, const View& b) {
  const auto bytes = [](const View& view) {
    const Range reach = reach_of(view);
    return Range{reinterpret_cast<intptr_t>(view.shifted(reach.first).data),
                 reach.count * size_of(view.dtype)};
  };
  return bytes(a).first < bytes(b).end() && bytes(b).first < bytes(a).end();
}

bool may_overlap_itself(const View& view) {
  const LoopNest<1> nest({&view});
  int64_t span = 1;
  for (int i = 0; i < nest.depth; ++i) {
    const int64_t stride = std::abs(nest.loops[i].stride[0]);
    if (stride < span) return true;
    span += (nest.loops[i].size - 1) * stride;
  }
  return false;
}

}  // namespace cliffless
