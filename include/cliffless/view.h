// A borrowed, strided tensor: the one way data reaches a kernel.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

namespace cliffless {

enum class DType : uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
};

constexpr bool is_float(DType dtype) { return dtype <= DType::kBFloat16; }

inline constexpr uint8_t kDTypeSizes[] = {4, 8, 2, 2, 1, 1, 1, 2, 4, 8};
constexpr int64_t size_of(DType dtype) { return kDTypeSizes[static_cast<int>(dtype)]; }

inline constexpr int kMaxRank = 6;
using Extents = std::array<int64_t, kMaxRank>;

// Strides count elements and may be zero or negative. A dimension of size 1 may carry any stride.
// No memory before the lowest or past the highest element is touched. A default View stands for an
// optional argument that is absent.
struct View {
  void* data = nullptr;
  DType dtype = DType::kFloat32;
  int rank = 0;
  Extents size{};
  Extents stride{};

  // A row-major view. Throws Error for more than kMaxRank sizes.
  static View contiguous(void* data, DType dtype, std::initializer_list<int64_t> sizes);

  bool present() const { return rank > 0; }

  int64_t elements() const {
    int64_t count = 1;
    for (int i = 0; i < rank; ++i) count *= size[i];
    return count;
  }

  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }

  // The same view, starting `offset` elements further on.
  View shifted(int64_t offset) const {
    View moved = *this;
    moved.data = static_cast<char*>(data) + offset * size_of(dtype);
    return moved;
  }

  // Keeps `count` indices of `dim`: first, first + step, ...
  View sliced(int dim, int64_t first, int64_t count, int64_t step = 1) const {
    View part = shifted(first * stride[dim]);
    part.size[dim] = count;
    part.stride[dim] *= step;
    return part;
  }
};

}  // namespace cliffless
