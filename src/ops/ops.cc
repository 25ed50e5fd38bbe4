#include "ops/ops.h"

namespace cliffless {

std::span<OpInfo* const> all_ops() {
  static OpInfo* const ops[] = {
      &conv_op(),
      &conv_backward_input_op(),
      &conv_backward_weight_op(),
      &matmul_op(),
      &batch_norm_op(),
      &batch_norm_backward_op(),
      &affine_grid_op(),
      &grid_sample_op(),
      &grid_sample_backward_op(),
      &warp_affine_op(),
      &resize_op(),
      &resize_backward_op(),
      &avg_pool_op(),
      &avg_pool_backward_op(),
      &max_pool_op(),
      &max_pool_backward_op(),
      &roi_align_op(),
      &roi_align_backward_op(),
      &nms_op(),
      &nonzero_op(),
      &masked_select_op(),
      &cat_op(),
      &copy_op(),
      &elementwise_op(),
      &activation_op(),
      &extremum_op(),
      &gather_op(),
  };
  return ops;
}

OpInfo& find_op(std::string_view name) {
  std::string known;
  for (OpInfo* op : all_ops()) {
    if (name == op->name) return *op;
    known += (known.empty() ? "" : ", ") + std::string(op->name);
  }
  throw Error("unknown op '" + std::string(name) + "'; the ops are " + known);
}

}  // namespace cliffless
