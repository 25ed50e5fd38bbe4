// The product of two cache-sized blocks, under every matrix product and most convolutions.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cliffless/view.h"
#include "simd/ahead.h"

namespace cliffless {

// sums = alpha * a * b + beta * addend, for float or double. Offsets and pitches count elements.
template <class T>
struct Product {
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t depth = 0;

  // Element (r, k) is data[rows[r] + depths[k]]. Two tables describe a matrix of any strides, and
  // also an unfolded image, without unfolding it.
  struct {
    const T* data;
    const int64_t* rows;
    const int64_t* depths;
    bool dense_rows;  // depths[k] is k
  } a{};
  // Panels of `width` columns, `next` apart. They are read in whole vectors, even past `cols`.
  struct {
    const T* data;
    int64_t pitch;
    int64_t width;
    int64_t next;
  } b{};
  struct {
    T* data;
    int64_t pitch;
  } sums{};
  // Optional, and may be the sums. `step`, between columns, is 1 or 0.
  struct {
    const T* data;
    int64_t pitch;
    int64_t step;
  } addend{};
  T alpha = 1;
  T beta = 1;

  // Writes the sums around the cache where they are aligned; see finish_streaming().
  bool streaming = false;
  std::array<Ahead, 3> ahead{};

  void accumulate() {
    addend = {sums.data, sums.pitch, 1};
    beta = 1;
  }
};

// Longer sums are added up in pieces of at most this, which bounds their rounding error and keeps
// a tile's rows of `a` in L1.
inline constexpr int64_t kProductDepth = 384;

// The rows of a register tile.
inline constexpr int64_t kProductRows = 6;
// Rows that pass in place are taken and prefetched this many at a time: whole tiles, whole vectors.
inline constexpr int64_t kProductStrip = 48;

// Columns that would fill a quarter of a vector at most, such as the last of 49, are cheaper as dot
// products with dense rows. Returns how many of `cols` go that way.
constexpr int64_t dotted_columns(int64_t rows, int64_t cols, int64_t depth, int64_t lanes) {
  const bool pays = rows > kProductRows && depth >= 4 * lanes && 4 * (cols % lanes) <= lanes;
  return pays ? cols % lanes : 0;
}

void multiply(const Product<float>& product);
void multiply(const Product<double>& product);

// The same without sharing between columns: column j takes a.data[rows[r] + depths[k] + j]. `b` is
// one panel of any width, and alpha and beta are 1.
void multiply_columns(const Product<float>& product);
void multiply_columns(const Product<double>& product);

// One core's time for either, with the operands in L2.
double multiply_seconds(int64_t rows, int64_t cols, int64_t depth, DType dtype,
                        bool dense_rows = false);
double multiply_columns_seconds(int64_t rows, int64_t cols, int64_t depth, DType dtype);

// The width that cuts `cols` into the fewest panels, as equal as whole vectors can be.
int64_t panel_width(int64_t cols, DType dtype);

// Copies `from` into panels. Its last dimension is the columns, and the others, in row-major order,
// are the depth. Unused lanes become zero.
void pack_panels(void* to, const View& from, int64_t width);
// One core's time for that, with `from` in cache.
double pack_seconds(const View& from);

// The offset of each element of `view`, in row-major order.
void list_offsets(const View& view, std::vector<int64_t>& offsets);
// 0, step, 2 * step...
std::vector<int64_t> multiples(int64_t count, int64_t step);

}  // namespace cliffless
