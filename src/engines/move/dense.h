#pragma once

#include "core/element.h"
#include "core/layout.h"
#include "core/workspace.h"
#include "engines/move/copy.h"

namespace cliffless {

// A contiguous array of T with the values of `view`: the view's own memory where that will do.
template <class T>
class Dense {
 public:
  // An absent view gives nullptr.
  explicit Dense(const View& view) : data_(view.as<T>()) {
    if (!view.present() || (view.dtype == kDTypeOf<T> && is_contiguous(view))) return;
    copy_ = Workspace<T>(view.elements());
    data_ = copy_.data();
    parallel_copy(contiguous_like(view, copy_.data(), kDTypeOf<T>), view);
  }

  const T* data() const { return data_; }

 private:
  Workspace<T> copy_;
  const T* data_;
};

}  // namespace cliffless
