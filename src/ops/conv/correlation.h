// The one form in which the algorithms see a convolution: three spatial axes, groups as a
// dimension.
#pragma once

#include <array>

#include "cliffless/ops.h"
#include "core/integer.h"
#include "select/op.h"
#include "simd/machine.h"

namespace cliffless::convolution {

// Dimensions of a Correlation's input and output...
inline constexpr int kGroup = 0;
inline constexpr int kChannel = 1;
inline constexpr int kBatch = 2;
inline constexpr int kDepth = 3;
inline constexpr int kHeight = 4;
inline constexpr int kWidth = 5;
// ...and the two that differ in its weight.
inline constexpr int kOut = 1;
inline constexpr int kIn = 2;

// Along one axis, tap k of output o reads input o * stride + k * dilation - pad, or zero if that is
// outside.
struct Axis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;

  int64_t source(int64_t o, int64_t tap) const { return o * stride + tap * dilation - pad; }

  // The inputs from the first to the last that `outputs` read, padding included.
  Range reach(Range outputs) const {
    return {source(outputs.first, 0), (outputs.count - 1) * stride + (taps - 1) * dilation + 1};
  }

  // The part of `outputs` for which `tap` reads inside the input.
  Range inside(Range outputs, int64_t tap) const {
    const int64_t origin = source(0, tap);
    const int64_t first =
        std::max(outputs.first, stride == 1 ? -origin : ceil_div(-origin, stride));
    const int64_t end =
        std::min(outputs.end(), stride == 1 ? in - origin : ceil_div(in - origin, stride));
    return {first, std::max<int64_t>(end - first, 0)};
  }
};

struct Correlation {
  View input;   // group, channel, batch, depth, height, width
  View weight;  // group, out, in, depth, height, width
  View bias;    // group, out; optional
  View output;  // group, channel, batch, depth, height, width
  std::array<Axis, 3> axes;

  // For a transposed problem, the plain one that it is the transpose of, with no bias.
  explicit Correlation(const ConvProblem& problem);

  int64_t groups() const { return input.size[kGroup]; }
  int64_t batch() const { return input.size[kBatch]; }
  // Per group.
  int64_t in_channels() const { return input.size[kChannel]; }
  int64_t out_channels() const { return output.size[kChannel]; }
  int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  int64_t positions() const { return batch() * axes[0].out * axes[1].out * axes[2].out; }
  double multiply_adds() const { return real(output.elements()) * real(in_channels() * taps()); }
  double arithmetic_seconds() const { return multiply_add_seconds(multiply_adds(), input.dtype); }
  double activation_bytes() const { return bytes_of(input) + bytes_of(output); }
};

// Splits a convolution into correlations, the one form that the algorithms compute. A plain one is
// a single correlation. A transposed one has a correlation for each phase: the outputs whose index
// has one remainder modulo the stride. With stride 2, even and odd outputs use different taps.
class Phases {
 public:
  explicit Phases(const ConvProblem& problem);

  int64_t count() const { return counts_[0] * counts_[1] * counts_[2]; }
  // A stride longer than the kernel leaves phases that have no taps.
  Correlation operator[](int64_t number) const;

 private:
  bool transposed_;
  Correlation plain_;
  View bias_;
  std::array<int64_t, 3> counts_{1, 1, 1};
};

// Some output channels of some groups, of a Correlation's weight or bias.
inline View filters_of(const View& view, Range groups, Range outs) {
  return view.sliced(kGroup, groups.first, groups.count).sliced(kOut, outs.first, outs.count);
}

// Part of one group's weights, as pack_panels() takes them: in, depth, height, width, out.
View weights_of(const Correlation& c, int64_t group, Range channels, Range outs);

// Whether input and output are too large for that many L2 caches, so that prefetching pays.
bool outgrows_l2(const Correlation& c, int caches);

// For algorithms whose workspace holds a vector or more for each tap.
Refusal refuse_huge_kernel(const Correlation& c);
// For algorithms whose lanes run over groups.
Refusal refuse_unless_depthwise(const Correlation& c);

}  // namespace cliffless::convolution
