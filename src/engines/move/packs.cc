#include "engines/move/packs.h"

#include <algorithm>
#include <utility>

#include "core/element.h"
#include "core/integer.h"
#include "engines/move/copy.h"

namespace cliffless {

bool lies_in_packs(const View& view, int width) {
  const bool forwards =
      std::all_of(view.stride.begin(), view.stride.end(), [](int64_t s) { return s >= 0; });
  return view.dtype == compute_dtype(view.dtype) && forwards && view.size[1] % width == 0 &&
         (width == 1 || view.stride[1] == 1);
}

View packs_like(const View& shape, int width, Scratch& scratch) {
  View packs{nullptr, compute_dtype(shape.dtype), shape.rank, shape.size};
  packs.stride[1] = 1;
  int64_t stride = round_up(shape.size[1], width);
  for (int dim = shape.rank - 1; dim >= 0; --dim) {
    if (dim != 1) packs.stride[dim] = std::exchange(stride, stride * shape.size[dim]);
  }
  packs.data = scratch.reserve(stride * size_of(packs.dtype));
  return packs;
}

View with_padding(const View& packs) { return packs.sliced(1, 0, packs.stride[packs.rank - 1]); }

View in_packs(const View& view, int width, Scratch& scratch, bool on_all_threads) {
  if (lies_in_packs(view, width)) return view;
  const View packs = packs_like(view, width, scratch);
  if (view.size[1] % width != 0) fill_zero(with_padding(packs));
  on_all_threads ? parallel_copy(packs, view) : copy(packs, view);
  return packs;
}

}  // namespace cliffless
