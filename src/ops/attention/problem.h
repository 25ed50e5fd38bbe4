// Scaled dot-product attention, and its gradients.
#pragma once

#include "ops/common.h"

namespace cliffless {

// output = softmax(scale * query * key^T + mask) * value. A query with no key left gives zeros.
struct AttentionProblem {
  View query;  // batch, heads, queries, width
  View key;    // batch, a divisor of the heads, keys, width
  View value;  // the same, with a width of its own
  // Optional: batch, heads, queries, keys, with stride 0 where they repeat. A mask is added, or if
  // it is bool, says which keys count. `kept` is bool, and says which weights dropout leaves.
  View mask, kept;
  bool causal = false;  // query i sees the keys up to i
  double scale = 1;
  double kept_scale = 1;

  View output;     // batch, heads, queries, the values' width
  View logsumexp;  // batch, heads, queries, in the compute dtype; 0 where no key is left

  // The backward pass reads all of the above, and the first of these.
  View output_gradient;
  View query_gradient, key_gradient, value_gradient;

  int64_t group() const { return query.size[1] / key.size[1]; }
  int64_t queries() const { return query.size[2]; }
  int64_t keys() const { return key.size[2]; }
  int64_t width() const { return query.size[3]; }
  int64_t value_width() const { return value.size[3]; }
};

namespace attending {

Refusal invalid(const AttentionProblem& problem);
void describe(const AttentionProblem& problem, Key& key);

// How many scores count, if the mask leaves all.
double scores_of(const AttentionProblem& problem);

// Some rows of one head, as a matrix.
inline View rows_of(const View& view, int64_t batch, int64_t head, Range rows) {
  const int64_t offset =
      batch * view.stride[0] + head * view.stride[1] + rows.first * view.stride[2];
  return {view.as<char>() + offset * size_of(view.dtype),
          view.dtype,
          2,
          {rows.count, view.rank > 3 ? view.size[3] : 1},
          {view.stride[2], view.stride[3]}};
}

// Between a small view of any dtype and one of a compute dtype, on this thread.
void transfer(const View& to, const View& from);

Algorithm<AttentionProblem> tiled();
Algorithm<AttentionProblem> decoding();
Terms exact(const AttentionProblem& problem, int output, int64_t place);
void reference(const AttentionProblem& problem);

Algorithm<AttentionProblem> tiled_backward();
Terms exact_backward(const AttentionProblem& problem, int output, int64_t place);
void reference_backward(const AttentionProblem& problem);

}  // namespace attending
}  // namespace cliffless
