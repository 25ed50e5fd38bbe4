#include "ops/attention/problem.h"
#include "ops/ops.h"

namespace cliffless {

Op<AttentionProblem>& attention_op() {
  using namespace attending;
  static auto* const op = new Op<AttentionProblem>(
      {.name = "attention",
       .serves = "_scaled_dot_product_flash_attention_for_cpu",
       .serves_in_part = "scaled_dot_product_attention _native_multi_head_attention"},
      &invalid, &describe, {tiled(), decoding(), reference_algorithm(&reference)}, &exact);
  return *op;
}

Op<AttentionProblem>& attention_backward_op() {
  using namespace attending;
  static auto* const op = new Op<AttentionProblem>(
      {"attention_backward", "_scaled_dot_product_flash_attention_for_cpu_backward"}, &invalid,
      &describe, {tiled_backward(), reference_algorithm(&reference_backward)}, &exact_backward);
  return *op;
}

}  // namespace cliffless
