// What the hooks of ops that take indices share.
#pragma once

#include <ATen/core/List.h>

#include "core/function_ref.h"
#include "core/layout.h"
#include "tensors.h"

namespace cliffless::adapter {

// The tensor in a list of indices, if there is just one, and the dimension that it is for.
struct SoleIndex {
  at::Tensor index;
  int dim = 0;

  SoleIndex(const at::Tensor& input, const c10::List<OptionalTensor>& indices) {
    int given = 0;
    for (size_t i = 0; i < indices.size() && given < 2; ++i) {
      const OptionalTensor entry = indices[i];
      if (entry && entry->defined()) ++given, index = *entry, dim = static_cast<int>(i);
    }
    if (given != 1 || std::ssize(indices) > input.dim()) index.reset();
  }

  bool has_positions() const {
    return index.defined() && (index.scalar_type() == at::kLong || index.scalar_type() == at::kInt);
  }
};

// A list of indices, repeated to the shape of `like` but for `dim`. It is absent if it is no list.
inline View along_dim(const View& indices, const View& like, int dim) {
  const View list = indices.present() ? merged(indices) : View{};
  if (list.rank != 1 || dim < 0) return {};
  View spread{list.data, list.dtype, like.rank, like.size};
  spread.size[dim] = list.size[0];
  spread.stride[dim] = list.stride[0];
  return spread;
}

// input[:, ..., index], for integer indices.
at::Tensor index_by_positions(const at::Tensor& input, int dim, const at::Tensor& index,
                              FunctionRef<at::Tensor()> stock);

}  // namespace cliffless::adapter
