// Checks that the problems of several ops share.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "cliffless/view.h"
#include "core/element.h"
#include "core/layout.h"
#include "select/op.h"

namespace cliffless {

// Every view that is present has elements and the dtype of the first.
inline Refusal check_alike(std::initializer_list<const View*> views) {
  for (const View* view : views) {
    if (!view->present()) continue;
    if (view->dtype != (*views.begin())->dtype) return "the dtypes differ";
    const auto end = view->size.begin() + view->rank;
    if (*std::min_element(view->size.begin(), end) < 1) return "a tensor is empty";
  }
  return nullptr;
}

// The same, and that dtype is a floating-point one.
inline Refusal check_operands(std::initializer_list<const View*> views) {
  return is_float((*views.begin())->dtype) ? check_alike(views)
                                           : "the dtype is not a floating-point one";
}

inline bool has_shape(const View& view, std::initializer_list<int64_t> sizes) {
  return std::equal(sizes.begin(), sizes.end(), view.size.begin(), view.size.begin() + view.rank);
}

// For a batch-and-channels input and an output whose spatial sizes may differ.
inline Refusal check_images(const View& input, const View& output) {
  if (input.rank < 3 || input.rank > 5) return "the input needs 3 to 5 dimensions";
  if (output.rank != input.rank || output.size[0] != input.size[0] ||
      output.size[1] != input.size[1])
    return "the output needs the input's batch and channels";
  return nullptr;
}

inline bool absent_or_vector_of(const View& view, int64_t count) {
  return !view.present() || (view.rank == 1 && view.size[0] == count);
}

inline std::span<const int64_t> spatial_sizes(const View& view) {
  return {&view.size[2], static_cast<size_t>(std::max(view.rank - 2, 0))};
}

// For a tensor that an op works on along one dimension, which rarely changes its size.
inline Key& describe_lines(Key& key, const char* function, const View& view, int dim) {
  key.word(" ", name_of(view.dtype));
  if (function != nullptr) key.word(" function=", function);
  return key.shape(" x=", view, view.size[dim] <= 1024 ? ~(1U << dim) : Key::kAll)
      .number(" dim=", dim)
      .word(" layout=", layout_class(view));
}

// Whether two views have one shape, but for their sizes along `dim`.
inline bool same_lines(const View& a, const View& b, int dim) {
  return a.rank == b.rank && same_shape(a.sliced(dim, 0, 1), b.sliced(dim, 0, 1));
}

// The line along `dim` that has row-major position `index` among the lines.
inline View line_of(const View& view, int dim, int64_t index) {
  return {view.shifted(offset_of(view.sliced(dim, 0, 1), index)).data,
          view.dtype,
          1,
          {view.size[dim]},
          {view.stride[dim]}};
}

// The line, and the position in it, of the element with row-major position `place`.
inline std::pair<int64_t, int64_t> line_and_position(const View& view, int dim, int64_t place) {
  int64_t inner = 1;
  for (int later = dim + 1; later < view.rank; ++later) inner *= view.size[later];
  return {place / inner / view.size[dim] * inner + place % inner, place / inner % view.size[dim]};
}

// For Key::shape: in a batch-and-channels tensor, all sizes vary but the channels.
inline constexpr uint32_t kAllButChannels = ~2U;

}  // namespace cliffless
