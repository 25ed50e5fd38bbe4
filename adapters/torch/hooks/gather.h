#pragma once

#include "core/function_ref.h"
#include "tensors.h"

namespace cliffless::adapter {

// input[:, ..., index] for an integer index at dimension `dim`. `stock` computes the same.
at::Tensor index_by_positions(const at::Tensor& input, int dim, const at::Tensor& index,
                              FunctionRef<at::Tensor()> stock);

}  // namespace cliffless::adapter
