// The product of two cache-sized blocks, under every matrix product and most convolutions.
#pragma once

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "core/element.h"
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

// The register tile and the kernels for one type of input, on the chosen SIMD target.
struct Multiplier {
  template <class T>
  struct Kernels {
    void (*multiply)(const Product<T>&);
    void (*multiply_columns)(const Product<T>&);
  };

  DType packed;  // what the kernels read
  int64_t rows, vectors, lanes;
  // Longer sums are added up in pieces of at most this, which bounds their rounding error and keeps
  // a tile's rows of `a` in L1.
  int64_t depth;
  // Copies `from` into panels. Its last dimension is the columns, and the others, in row-major
  // order, are the depth. Unused lanes become zero.
  void (*pack)(void* to, const View& from, int64_t width);
  std::variant<Kernels<float>, Kernels<double>> kernels;
  bool is_emulated = false;  // the CPU lacks its instruction, so it is right but slow

  // Rows that pass in place are taken and prefetched this many at a time.
  int64_t strip() const { return 8 * rows; }

  // Columns that would fill a quarter of a vector at most, such as the last of 49, are cheaper as
  // dot products with dense rows. Returns how many of a product's columns go that way.
  int64_t dotted_columns(int64_t its_rows, int64_t cols, int64_t its_depth) const {
    const bool pays = its_rows > rows && its_depth >= 4 * lanes && 4 * (cols % lanes) <= lanes;
    return pays ? cols % lanes : 0;
  }
};

// For any floating-point dtype.
const Multiplier& multiplier(DType input);
// For bfloat16 with float32 sums. Each float of its factors holds two steps of the depth.
const Multiplier& pair_multiplier();

template <class T>
void multiply(const Product<T>& product) {
  std::get<Multiplier::Kernels<T>>(multiplier(kDTypeOf<T>).kernels).multiply(product);
}

// The same without sharing between columns: column j takes a.data[rows[r] + depths[k] + j]. `b` is
// one panel of any width, and alpha and beta are 1.
template <class T>
void multiply_columns(const Product<T>& product) {
  std::get<Multiplier::Kernels<T>>(multiplier(kDTypeOf<T>).kernels).multiply_columns(product);
}

// One core's time for either, with the operands in L2.
double multiply_seconds(int64_t rows, int64_t cols, int64_t depth, DType dtype,
                        bool dense_rows = false);
double multiply_columns_seconds(int64_t rows, int64_t cols, int64_t depth, DType dtype);

// The width that cuts `cols` into the fewest panels, as equal as whole vectors can be.
int64_t panel_width(int64_t cols, DType dtype);

inline void pack_panels(void* to, const View& from, int64_t width) {
  multiplier(from.dtype).pack(to, from, width);
}
// The packing of kernels that take one value for each step of the depth.
void pack_plainly(void* to, const View& from, int64_t width);
// One core's time to pack, with `from` in cache.
double pack_seconds(const View& from);

// The offset of each element of `view`, in row-major order.
void list_offsets(const View& view, std::vector<int64_t>& offsets);
// 0, step, 2 * step...
std::vector<int64_t> multiples(int64_t count, int64_t step);

}  // namespace cliffless
