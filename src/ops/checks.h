// Checks that the problems of several ops share.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "cliffless/view.h"
#include "select/op.h"

namespace cliffless {

// Every view that is present has elements and the dtype of the first.
inline Refusal check_operands(std::initializer_list<const View*> views) {
  for (const View* view : views) {
    if (!view->present()) continue;
    if (view->dtype != (*views.begin())->dtype) return "the dtypes differ";
    const auto end = view->size.begin() + view->rank;
    if (*std::min_element(view->size.begin(), end) < 1) return "a tensor is empty";
  }
  return nullptr;
}

inline Refusal check_full_precision(const View& view) {
  return size_of(view.dtype) == 2 ? "the dtype is not float32 or float64" : nullptr;
}

inline bool absent_or_vector_of(const View& view, int64_t count) {
  return !view.present() || (view.rank == 1 && view.size[0] == count);
}

// For Key::shape: in a batch-and-channels tensor, all sizes vary but the channels.
inline constexpr uint32_t kAllButChannels = ~2U;

}  // namespace cliffless
