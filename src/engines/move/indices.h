// Tensors of indices along one dimension of another tensor.
#pragma once

#include "cliffless/view.h"
#include "core/workspace.h"

namespace cliffless {

// So that the host raises its own error.
[[noreturn]] void throw_out_of_range();

// Whether indices change along `dim` alone, so that each names a whole slice.
bool name_slices(const View& indices, int dim);

// Throws unless all are in [0, size), or in [-size, size) if they may count `from_end`. Returns
// whether any is negative.
bool check_indices(const int64_t* indices, int64_t count, int64_t size, bool from_end);
bool check_indices(const View& indices, int64_t size, bool from_end);

// The indices of such slices as one array. They are checked, and none is negative.
class SliceList {
 public:
  SliceList(const View& indices, int dim, int64_t size, bool from_end);

  int64_t operator[](int64_t position) const { return data_[position]; }

 private:
  Workspace<int64_t> copy_;
  const int64_t* data_;
};

}  // namespace cliffless
