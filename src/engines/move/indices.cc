#include "engines/move/indices.h"

#include <atomic>

#include "core/parallel.h"
#include "core/unavailable.h"
#include "engines/move/stage.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET

bool check_array(const int64_t* indices, int64_t count, int64_t lowest, int64_t highest) {
  uint64_t outside = 0, negative = 0;
  _Pragma("omp simd reduction(| : outside, negative)") for (int64_t i = 0; i < count; ++i) {
    const auto index = static_cast<uint64_t>(indices[i]);
    outside |= (index - lowest) | (highest - index);
    negative |= index;
  }
  if (outside >> 63 != 0) throw_out_of_range();
  return negative >> 63 != 0;
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

void throw_out_of_range() { throw Unavailable("an index is out of range"); }

bool name_slices(const View& indices, int dim) {
  for (int other = 0; other < indices.rank; ++other) {
    if (other != dim && indices.size[other] > 1 && indices.stride[other] != 0) return false;
  }
  return true;
}

bool check_indices(const int64_t* indices, int64_t count, int64_t size, bool from_end) {
  return CLIFFLESS_DISPATCH(check_array, indices, count, from_end ? -size : 0, size - 1);
}

bool check_indices(const View& indices, int64_t size, bool from_end) {
  constexpr int64_t kTile = 4096;
  View distinct = indices;
  for (int dim = 0; dim < indices.rank; ++dim) {
    if (indices.stride[dim] == 0) distinct.size[dim] = 1;
  }
  std::atomic<bool> negative = false;
  const Tiles tiles({&distinct}, kTile);
  parallel(tiles.count(), workers_for(memory_seconds(bytes_of(distinct))), [&](Tasks& tasks) {
    Stage stage(DType::kInt64, kTile);
    for (int64_t task = 0; tasks.next(task);) {
      const Tiles::Tile tile = tiles[task];
      if (check_indices(static_cast<const int64_t*>(stage.fetch(tile.of(0))), tile.elements(), size,
                        from_end))
        negative = true;
    }
  });
  return negative;
}

SliceList::SliceList(const View& indices, int dim, int64_t size, bool from_end)
    : data_(indices.as<int64_t>()) {
  const int64_t count = indices.size[dim];
  const View list{indices.data, indices.dtype, 1, {count}, {indices.stride[dim]}};
  const bool negative = check_indices(list, size, from_end);
  if (!negative && list.dtype == DType::kInt64 && is_contiguous(list)) return;
  copy_ = Workspace<int64_t>(count);
  data_ = copy_.data();
  convert(contiguous_like(list, copy_.data(), DType::kInt64), list, 1);
  for (int64_t i = 0; negative && i < count; ++i) copy_[i] += copy_[i] < 0 ? size : 0;
}

}  // namespace cliffless
#endif
