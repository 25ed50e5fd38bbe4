#include "ops/max_pool/problem.h"

#include "core/element.h"
#include "core/layout.h"
#include "ops/checks.h"
#include "ops/pool_window.h"

namespace cliffless::max_pooling {

Refusal invalid(const MaxPoolProblem& p) {
  if (const Refusal reason = check_images(p.input, p.output)) return reason;
  if (!same_shape(p.indices, p.output) || p.indices.dtype != DType::kInt64)
    return "the indices must be int64, with the output's shape";
  if (const Refusal reason = p.adaptive ? nullptr : check_window(p.window, p.input, p.output))
    return reason;
  return check_operands({&p.input, &p.output});
}

void describe(const MaxPoolProblem& p, Key& key) {
  key.word(" ", name_of(p.input.dtype)).shape(" x=", p.input, kAllButChannels);
  if (p.adaptive) {
    key.numbers(" adaptive=", spatial_sizes(p.output));
  } else {
    describe_window(p.window, p.input, p.output, key);
  }
  key.word(" layout=", layout_class(p.input));
}

Pooling::Pooling(const MaxPoolProblem& p)
    : input(as_volumes(p.input)), output(as_volumes(p.output)), indices(as_volumes(p.indices)) {
  const PoolWindow& w = p.window;
  for (int i = 0; i < p.input.rank - 2; ++i) {
    axes[i + 5 - p.input.rank] = {p.input.size[i + 2], w.size[i], w.stride[i], w.padding[i],
                                  w.dilation[i]};
    if (p.adaptive)
      axes[i + 5 - p.input.rank] = {.inputs = p.input.size[i + 2],
                                    .adaptive_outputs = p.output.size[i + 2]};
  }
}

}  // namespace cliffless::max_pooling
