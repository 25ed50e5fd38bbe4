// Every op. Each is defined in its folder's table.cc.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cliffless/ops.h"
#include "ops/cat/problem.h"
#include "ops/elementwise/problem.h"
#include "ops/extremum/problem.h"
#include "ops/gather/problem.h"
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
Op<GridSampleBackwardProblem>& grid_sample_backward_op();
Op<GridSampleProblem>& warp_affine_op();
Op<ResizeProblem>& resize_op();
Op<ResizeProblem>& resize_backward_op();
Op<AvgPoolProblem>& avg_pool_op();
Op<AvgPoolProblem>& avg_pool_backward_op();
Op<MaxPoolProblem>& max_pool_op();
Op<MaxPoolProblem>& max_pool_backward_op();
Op<RoiAlignProblem>& roi_align_op();
Op<RoiAlignProblem>& roi_align_backward_op();
Op<NmsProblem>& nms_op();
Op<NonzeroProblem>& nonzero_op();
Op<MaskedSelectProblem>& masked_select_op();
Op<CatProblem>& cat_op();
Op<ElementwiseProblem>& copy_op();
Op<ElementwiseProblem>& elementwise_op();
Op<ElementwiseProblem>& activation_op();
Op<ExtremumProblem>& extremum_op();
Op<GatherProblem>& gather_op();

std::span<OpInfo* const> all_ops();

// Throws Error, which lists the ops.
OpInfo& find_op(std::string_view name);

}  // namespace cliffless
