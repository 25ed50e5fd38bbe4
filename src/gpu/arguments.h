// What is passed to a kernel. The structs mirror those of prelude.cl and points.cl.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "cliffless/view.h"
#include "core/integer.h"
#include "core/layout.h"
#include "select/op.h"

namespace cliffless::gpu {

inline constexpr int64_t kGroup = 256;
// What fills a large GPU: 132 multiprocessors with 1024 threads each.
inline constexpr int64_t kEnoughThreads = 1 << 17;

// Division of a number below 2^31, as a multiplication.
struct Divisor {
  Divisor() : Divisor(1) {}
  explicit Divisor(int64_t divisor);
  int32_t value;
  uint32_t multiplier, shift = 0;
};

// Shares images x points x channels among threads. One thread takes several channels of its point
// if there is work enough, since it then finds the point's taps once for all of them.
struct Points {
  // Neighbouring threads follow whichever of the points and the channels is adjacent in `input`.
  Points(const View& input, int64_t images, int64_t points_per_image);
  Divisor lanes, points, slabs;
  int32_t threads;
};

class Argument {
 public:
  enum class Access { kNone, kRead, kWrite, kUpdate };

  // By value. The type is exactly the kernel's.
  template <class T>
    requires(std::is_trivially_copyable_v<T> && sizeof(T) % 4 == 0 && !std::is_same_v<T, View>)
  Argument(const T& value) : size_(sizeof value) {  // NOLINT(google-explicit-constructor)
    static_assert(sizeof value <= sizeof bytes_);
    std::memcpy(bytes_.data(), &value, sizeof value);
  }

  // For TENSOR and for VECTOR. Only a vector may be absent, which HAS tells the kernel.
  static Argument tensor(const View& view, Access access);
  static Argument vector(const View& view, Access access);

  Access access() const { return access_; }
  const View& view() const { return view_; }
  const void* value() const { return bytes_.data(); }
  size_t size() const { return size_; }
  // Where the view starts in the memory that the kernel is given, in elements.
  void set_offset(int32_t offset) { std::memcpy(bytes_.data(), &offset, sizeof offset); }

 private:
  View view_;
  Access access_ = Access::kNone;
  alignas(8) std::array<std::byte, 104> bytes_;
  size_t size_;
};

inline Argument in(const View& view) { return Argument::tensor(view, Argument::Access::kRead); }
inline Argument out(const View& view) { return Argument::tensor(view, Argument::Access::kWrite); }
// For a Layout alone.
inline Argument layout_of(const View& view) {
  return Argument::tensor(view, Argument::Access::kNone);
}
inline Argument in_vector(const View& view) {
  return Argument::vector(view, Argument::Access::kRead);
}
inline Argument out_vector(const View& view) {
  return Argument::vector(view, Argument::Access::kWrite);
}
inline Argument integer(int64_t value) { return static_cast<int32_t>(value); }
// A `Real` of a kernel for this dtype.
inline Argument real_for(DType dtype, double value) {
  return dtype == DType::kFloat64 ? Argument(value) : Argument(static_cast<float>(value));
}

// Kernels count in 32 bits.
Refusal refuse_large(std::initializer_list<const View*> views);

}  // namespace cliffless::gpu
