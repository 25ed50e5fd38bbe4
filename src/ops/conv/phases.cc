#include "ops/conv/phases.h"

#include <algorithm>
#include <numeric>

#include "core/layout.h"

namespace cliffless::convolution {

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

}  // namespace cliffless::convolution
