// The list of ops. Each is defined as NAME_op() in its folder's table.cc.
#pragma once

#include <span>
#include <string_view>

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless {

#define CLIFFLESS_OPS(OP)                             \
  OP(conv, ConvProblem)                               \
  OP(conv_backward_input, ConvProblem)                \
  OP(conv_backward_weight, ConvProblem)               \
  OP(matmul, MatmulProblem)                           \
  OP(batch_norm, BatchNormProblem)                    \
  OP(batch_norm_backward, BatchNormBackwardProblem)   \
  OP(affine_grid, AffineGridProblem)                  \
  OP(grid_sample, GridSampleProblem)                  \
  OP(grid_sample_backward, GridSampleBackwardProblem) \
  OP(warp_affine, GridSampleProblem)                  \
  OP(resize, ResizeProblem)                           \
  OP(resize_backward, ResizeProblem)                  \
  OP(avg_pool, AvgPoolProblem)                        \
  OP(avg_pool_backward, AvgPoolProblem)               \
  OP(max_pool, MaxPoolProblem)                        \
  OP(max_pool_backward, MaxPoolProblem)               \
  OP(roi_align, RoiAlignProblem)                      \
  OP(roi_align_backward, RoiAlignProblem)             \
  OP(nms, NmsProblem)                                 \
  OP(nonzero, NonzeroProblem)                         \
  OP(masked_select, MaskedSelectProblem)              \
  OP(cat, CatProblem)                                 \
  OP(copy, ElementwiseProblem)                        \
  OP(elementwise, ElementwiseProblem)                 \
  OP(activation, ElementwiseProblem)                  \
  OP(extremum, ReduceProblem)                         \
  OP(gather, GatherProblem)                           \
  OP(sort, SortProblem)                               \
  OP(unique, UniqueProblem)                           \
  OP(search, SearchProblem)                           \
  OP(histogram, HistogramProblem)                     \
  OP(random, RandomProblem)                           \
  OP(scatter, ScatterProblem)                         \
  OP(rearrange, RearrangeProblem)                     \
  OP(distance, DistanceProblem)                       \
  OP(solve, SolveProblem)                             \
  OP(attention, AttentionProblem)                     \
  OP(attention_backward, AttentionProblem)            \
  OP(recurrent, RecurrentProblem)                     \
  OP(reduce, ReduceProblem)                           \
  OP(normalize, NormalizeProblem)                     \
  OP(scan, ScanProblem)                               \
  OP(layer, LayerProblem)

#define CLIFFLESS_DECLARE_OP(name, Problem) Op<struct Problem>& name##_op();
CLIFFLESS_OPS(CLIFFLESS_DECLARE_OP)

std::span<OpInfo* const> all_ops();

// Throws Error, which lists the ops.
OpInfo& find_op(std::string_view name);

}  // namespace cliffless
