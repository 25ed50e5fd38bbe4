#include "ops/conv/correlation.h"

#include "core/layout.h"

namespace cliffless::convolution {
namespace {

// Splits dimension `outer` into groups, and puts `next` and three spatial dimensions behind it.
View grouped(const View& view, int outer, int next, int64_t groups) {
  const int last = view.rank - 1;
  View result = permuted(
      view, {outer, outer, next, last > 3 ? last - 2 : -1, last > 2 ? last - 1 : -1, last});
  result.size[0] = groups;
  result.size[1] /= groups;
  result.stride[0] *= result.size[1];
  return result;
}

}  // namespace

Correlation::Correlation(const ConvProblem& p)
    : input(grouped(p.input, 1, 0, p.groups)),
      weight(grouped(p.weight, 0, 1, p.groups)),
      output(grouped(p.output, 1, 0, p.groups)) {
  if (p.bias.present()) {
    bias = {p.bias.data,
            p.bias.dtype,
            2,
            {p.groups, out_channels()},
            {out_channels() * p.bias.stride[0], p.bias.stride[0]}};
  }
  const int given = p.input.rank - 2;
  for (int i = 0; i < given; ++i) {
    axes[3 - given + i] = {p.input.size[i + 2], p.output.size[i + 2], p.weight.size[i + 2],
                           p.stride[i],         p.dilation[i],        p.padding[i]};
  }
}

}  // namespace cliffless::convolution
