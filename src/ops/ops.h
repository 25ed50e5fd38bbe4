// Every op. Each is defined in its folder's table.cc.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless {

Op<ConvProblem>& conv_op();
Op<ConvProblem>& conv_backward_input_op();
Op<ConvProblem>& conv_backward_weight_op();
Op<MatmulProblem>& matmul_op();
Op<BatchNormProblem>& batch_norm_op();
Op<BatchNormBackwardProblem>& batch_norm_backward_op();
Op<AffineGridProblem>& affine_grid_op();
Op<GridSampleProblem>& grid_sample_op();
Op<GridSampleProblem>& warp_affine_op();

std::span<OpInfo* const> all_ops();

// Throws Error, which lists the ops.
OpInfo& find_op(std::string_view name);

}  // namespace cliffless
