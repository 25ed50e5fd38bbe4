// Layout analysis: strides are classified, ordered and merged here, for every op.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <utility>

#include "cliffless/view.h"
#include "core/integer.h"

namespace cliffless {

bool is_contiguous(const View& view);
bool same_shape(const View& a, const View& b);

// The dimension of size > 1 with the smallest non-zero stride, or -1.
int fastest_dim(const View& view);

// The coarse class of a batch-and-channels layout that goes into a problem's key: "contiguous",
// "channels_last", "expanded", "sliced" (whole rows with gaps between them) or "strided".
const char* layout_class(const View& view);

// Dimension i of the result is dimension order[i] of `view`; -1 makes a new one of size 1.
View permuted(const View& view, std::initializer_list<int> order);

// A row-major view of `data` with the shape of `view`.
View contiguous_like(const View& view, void* data, DType dtype);

// The same elements in the same row-major order, in as few dimensions as can be, and at least one.
View merged(const View& view);

// A batch-and-channels view with its spatial dimensions merged into one; absent if they do not
// merge.
View as_planes(const View& view);

// A batch-and-channels view with exactly three spatial dimensions; those added in front have
// size 1.
View as_volumes(const View& view);

// The offset of the element with row-major position `index`.
int64_t offset_of(const View& view, int64_t index);

// Gives `view` the shape of `shape`, by PyTorch's rule. Returns false if that cannot be done.
bool broadcast_to(View& view, const View& shape);
// The same for two views and their common shape.
bool broadcast_together(View& a, View& b);

// The offsets from a view's lowest element to its highest.
Range reach_of(const View& view);
// Both may be wrong only in saying yes.
bool may_overlap(const View& a, const View& b);
bool may_overlap_itself(const View& view);

// The loops that walk kViews views of one shape together, innermost first.
template <int kViews>
struct LoopNest {
  using Offsets = std::array<int64_t, kViews>;
  struct Loop {
    int64_t size = 1;
    Offsets stride{};
  };

  int depth = 0;
  std::array<Loop, kMaxRank> loops{};  // those from `depth` on have size 1

  LoopNest() = default;

  // Orders the loops by the strides of the first view and merges those that all views allow.
  // Dimension `skip` is left to the caller.
  explicit LoopNest(const std::array<const View*, kViews>& views, int skip = -1) {
    const View& lead = *views[0];
    for (int dim = lead.rank - 1; dim >= 0; --dim) {
      if (dim == skip || lead.size[dim] == 1) continue;
      Loop loop{lead.size[dim], {}};
      for (int v = 0; v < kViews; ++v) loop.stride[v] = views[v]->stride[dim];
      int at = depth++;
      for (; at > 0 && order(loop) < order(loops[at - 1]); --at) loops[at] = loops[at - 1];
      loops[at] = loop;
    }
    merge();
  }

  // Where iteration `index` of the loops from `first` outwards starts in each view.
  Offsets offsets(int first, int64_t index) const {
    Offsets at{};
    for (int i = first; i < depth && index > 0; ++i) {
      const int64_t digit = i + 1 == depth ? index : index % loops[i].size;
      index = i + 1 == depth ? 0 : index / loops[i].size;
      for (int v = 0; v < kViews; ++v) at[v] += digit * loops[i].stride[v];
    }
    return at;
  }

  int64_t iterations(int first) const {
    int64_t count = 1;
    for (int i = first; i < depth; ++i) count *= loops[i].size;
    return count;
  }

 private:
  // Expanded dimensions go outermost.
  static int64_t order(const Loop& loop) {
    return loop.stride[0] == 0 ? INT64_MAX : std::abs(loop.stride[0]);
  }

  void merge() {
    int kept = 0;
    for (int i = 1; i < depth; ++i) {
      const Loop outer = std::exchange(loops[i], Loop{});
      Loop& inner = loops[kept];
      bool adjacent = true;
      for (int v = 0; v < kViews; ++v) adjacent &= outer.stride[v] == inner.stride[v] * inner.size;
      if (adjacent) {
        inner.size *= outer.size;
      } else {
        loops[++kept] = outer;
      }
    }
    if (depth > 0) depth = kept + 1;
  }
};

}  // namespace cliffless
