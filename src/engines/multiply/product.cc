// The parts of product.h that are the same for every SIMD target: packing, tables and costs.
#include <algorithm>
#include <cstring>

#include "core/element.h"
#include "core/integer.h"
#include "core/layout.h"
#include "engines/move/copy.h"
#include "engines/multiply/product.h"
#include "simd/machine.h"

namespace cliffless {

int64_t panel_width(int64_t cols, DType dtype) {
  const Multiplier& tile = multiplier(dtype);
  return Split::even(ceil_div(cols, tile.lanes), tile.vectors).step * tile.lanes;
}

double multiply_seconds(int64_t rows, int64_t cols, int64_t depth, DType dtype, bool dense_rows) {
  const Multiplier& tile = multiplier(dtype);
  const int64_t lanes = tile.lanes;
  if (const int64_t dotted = dense_rows ? tile.dotted_columns(rows, cols, depth) : 0) {
    return real(rows * dotted) * (real(depth) / real(lanes) + 8) * kCycle +
           (cols > dotted ? multiply_seconds(rows, cols - dotted, depth, dtype) : 0);
  }
  const int64_t width = panel_width(cols, dtype);
  const double tiles = real(ceil_div(rows, tile.rows) * ceil_div(cols, width));
  const double sums = real(rows * ceil_div(cols, lanes)) / tiles;
  // A small tile waits for its loads, and for each multiply-add's four cycles.
  const double step = std::max(0.54 * sums, 4.0 + 0.1 * sums);
  return tiles * (real(depth) * step + real(ceil_div(depth, tile.depth)) * (2 * sums + 40)) *
         kCycle;
}

double multiply_columns_seconds(int64_t rows, int64_t cols, int64_t depth, DType dtype) {
  const Multiplier& tile = multiplier(dtype);
  const double vectors = real(std::max(rows, tile.rows) * ceil_div(cols, tile.lanes));
  return (vectors * (0.8 * real(depth) + 4) + 40) * kCycle;
}

void pack_plainly(void* to, const View& from, int64_t width) {
  const DType dtype = multiplier(from.dtype).packed;
  const int last = from.rank - 1;
  const int64_t cols = from.size[last];
  View shape = from;
  shape.size[last] = width;
  const View first = contiguous_like(shape, to, dtype);
  const int64_t next = first.elements();
  const int64_t whole = cols / width;

  int64_t done = 0;
  if (from.rank == 2 && from.stride[1] == 1 && whole > 1) {
    // A few rows at a time across all panels: short runs would defeat the hardware's prefetcher.
    const View source{
        from.data, from.dtype, 3, {from.size[0], whole, width}, {from.stride[0], width, 1}};
    const View target{to, dtype, 3, source.size, {width, next, 1}};
    const Split bands{from.size[0], 8};
    for (int64_t i = 0; i < bands.pieces(); ++i) {
      const auto [top, count] = bands[i];
      copy(target.sliced(0, top, count), source.sliced(0, top, count));
    }
    done = whole;
  }
  for (int64_t panel = done; panel * width < cols; ++panel) {
    const int64_t count = std::min(width, cols - panel * width);
    const View target = first.shifted(panel * next);
    if (count % machine().lanes(dtype) != 0) std::memset(target.data, 0, next * size_of(dtype));
    copy(target.sliced(last, 0, count), from.sliced(last, panel * width, count));
  }
}

double pack_seconds(const View& from) {
  View source = from;
  for (int dim = 0; dim < from.rank; ++dim) source.stride[dim] = std::abs(from.stride[dim]);
  return copy_seconds(contiguous_like(from, nullptr, compute_dtype(from.dtype)), source);
}

void list_offsets(const View& view, std::vector<int64_t>& offsets) {
  offsets.resize(view.elements());
  offsets[0] = 0;
  int64_t known = 1;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    const int64_t end = known * view.size[dim];
    for (int64_t i = known; i < end; ++i) offsets[i] = offsets[i - known] + view.stride[dim];
    known = end;
  }
}

std::vector<int64_t> multiples(int64_t count, int64_t step) {
  std::vector<int64_t> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = i * step;
  return values;
}

}  // namespace cliffless
