// Checks that the problems of several ops share.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "cliffless/view.h"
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

// For Key::shape: in a batch-and-channels tensor, all sizes vary but the channels.
inline constexpr uint32_t kAllButChannels = ~2U;

}  // namespace cliffless
