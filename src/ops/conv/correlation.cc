#include "ops/conv/correlation.h"

#include <algorithm>
#include <numeric>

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

// The problem's bias as groups by channels.
View grouped_bias(const ConvProblem& p) {
  if (!p.bias.present()) return {};
  const int64_t outs = p.bias.size[0] / p.groups;
  return {
      p.bias.data, p.bias.dtype, 2, {p.groups, outs}, {outs * p.bias.stride[0], p.bias.stride[0]}};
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

Phases::Phases(const ConvProblem& p) : transposed_(p.transposed), plain_(p) {
  if (!transposed_) return;
  bias_ = grouped_bias(p);
  for (int i = 0; i < 3; ++i) counts_[i] = std::min(plain_.axes[i].stride, plain_.axes[i].in);
}

Correlation Phases::operator[](int64_t number) const {
  Correlation c = plain_;
  if (!transposed_) return c;
  std::swap(c.input, c.output);
  c.weight = permuted(c.weight, {kGroup, kIn, kOut, kDepth, kHeight, kWidth});
  c.bias = bias_;
  for (int i = 2; i >= 0; number /= counts_[i--]) {
    // Tap k of input x lands on x * stride + k * dilation - pad.
    const auto [out, in, taps, stride, dilation, pad] = plain_.axes[i];
    const int64_t phase = number % counts_[i];
    const int64_t common = std::gcd(stride, dilation);
    const int64_t period = stride / common;
    int64_t last = taps - 1;
    while (last >= 0 && (phase + pad - last * dilation) % stride != 0) --last;
    c.axes[i] = {in,
                 ceil_div(out - phase, stride),
                 last < 0 ? 0 : last / period + 1,
                 1,
                 dilation / common,
                 (last * dilation - phase - pad) / stride};
    c.output = c.output.sliced(kDepth + i, phase, c.axes[i].out, stride);
    c.weight = c.weight.sliced(kDepth + i, std::max<int64_t>(last, 0), c.axes[i].taps, -period);
  }
  return c;
}

View weights_of(const Correlation& c, int64_t group, Range channels, Range outs) {
  const View part =
      filters_of(c.weight, {group, 1}, outs).sliced(kIn, channels.first, channels.count);
  return permuted(part, {kIn, kDepth, kHeight, kWidth, kOut});
}

bool outgrows_l2(const Correlation& c, int caches) {
  return c.activation_bytes() > real(machine().l2_bytes * caches);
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
