#include "ops/conv/correlation.h"

#include "core/layout.h"
#include "simd/machine.h"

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

Correlation::Correlation(const ConvProblem& p) : weight(grouped(p.weight, 0, 1, p.groups)) {
  const View& x = p.transposed ? p.output : p.input;
  const View& y = p.transposed ? p.input : p.output;
  input = grouped(x, 1, 0, p.groups);
  output = grouped(y, 1, 0, p.groups);
  if (!p.transposed) bias = grouped_bias(p);
  const int given = x.rank - 2;
  for (int i = 0; i < given; ++i) {
    axes[3 - given + i] = {x.size[i + 2], y.size[i + 2], p.weight.size[i + 2],
                           p.stride[i],   p.dilation[i], p.padding[i]};
  }
}

View grouped_bias(const ConvProblem& p) {
  if (!p.bias.present()) return {};
  const int64_t outs = p.bias.size[0] / p.groups;
  return {
      p.bias.data, p.bias.dtype, 2, {p.groups, outs}, {outs * p.bias.stride[0], p.bias.stride[0]}};
}

View weights_of(const Correlation& c, int64_t group, Range channels, Range outs) {
  const View part = c.weight.sliced(kGroup, group, 1)
                        .sliced(kOut, outs.first, outs.count)
                        .sliced(kIn, channels.first, channels.count);
  return permuted(part, {kIn, kDepth, kHeight, kWidth, kOut});
}

bool outgrows_l2(const Correlation& c, int caches) {
  return bytes_of(c.input) + bytes_of(c.output) > real(machine().l2_bytes * caches);
}

Refusal refuse_huge_kernel(const Correlation& c) {
  return c.taps() > 1 << 15 ? "the kernel has more than 32768 taps" : nullptr;
}

Refusal refuse_unless_depthwise(const Correlation& c) {
  if (c.groups() < 4) return "there are fewer than 4 groups";
  if (c.in_channels() * c.out_channels() > 64) return "a group has too many channels";
  return refuse_huge_kernel(c);
}

}  // namespace cliffless::convolution
