#include "ops/conv/problem.h"

#include "core/element.h"
#include "core/integer.h"
#include "core/layout.h"
#include "ops/checks.h"

namespace cliffless::convolution {
namespace {

// Keeps all index arithmetic far from overflow.
constexpr int64_t kLargestParameter = 1 << 24;

bool within(int64_t value, int64_t least) { return value >= least && value <= kLargestParameter; }

}  // namespace

int64_t output_channels(const ConvProblem& p) {
  return p.transposed ? p.weight.size[1] * p.groups : p.weight.size[0];
}

int64_t output_size(const ConvProblem& p, int axis) {
  const int64_t reach = p.dilation[axis] * (p.weight.size[axis + 2] - 1) + 1;
  if (p.transposed)
    return (p.input.size[axis + 2] - 1) * p.stride[axis] + reach - 2 * p.padding[axis];
  return floor_div(p.input.size[axis + 2] + 2 * p.padding[axis] - reach, p.stride[axis]) + 1;
}

Refusal invalid_inputs(const ConvProblem& p) {
  if (p.input.rank < 3 || p.input.rank > 5) return "the input needs 3 to 5 dimensions";
  if (p.weight.rank != p.input.rank) return "the weight needs as many dimensions as the input";
  if (const Refusal reason = check_operands({&p.input, &p.weight, &p.bias})) return reason;
  if (!within(p.groups, 1) || p.weight.size[0] % p.groups != 0) {
    return "groups must divide the weight's first dimension";
  }
  if (p.input.size[1] != (p.transposed ? p.weight.size[0] : p.weight.size[1] * p.groups)) {
    return "the input's channels do not match the weight's";
  }
  if (!absent_or_vector_of(p.bias, output_channels(p))) {
    return "the bias needs one value per output channel";
  }
  for (int axis = 0; axis < p.input.rank - 2; ++axis) {
    if (!within(p.stride[axis], 1) || !within(p.dilation[axis], 1) || !within(p.padding[axis], 0)) {
      return "stride and dilation must be 1 to 2^24, and padding 0 to 2^24";
    }
    if (output_size(p, axis) < 1) return "the kernel is larger than the padded input";
  }
  return nullptr;
}

Refusal invalid(const ConvProblem& p) {
  if (const Refusal reason = invalid_inputs(p)) return reason;
  bool fits = p.output.rank == p.input.rank && p.output.dtype == p.input.dtype &&
              p.output.size[0] == p.input.size[0] && p.output.size[1] == output_channels(p);
  for (int axis = 0; axis < p.input.rank - 2; ++axis) {
    const int64_t extra = p.output.size[axis + 2] - output_size(p, axis);
    fits &= extra >= 0 && extra < (p.transposed ? std::max(p.stride[axis], p.dilation[axis]) : 1);
  }
  return fits ? nullptr : "the output has the wrong shape or dtype";
}

void describe(const ConvProblem& p, Key& key) {
  const size_t axes = std::clamp(p.input.rank - 2, 0, 3);
  key.word(" ", name_of(p.input.dtype))
      .shape(" x=", p.input, kAllButChannels)
      .shape(" w=", p.weight)
      .numbers(" stride=", {p.stride.data(), axes})
      .numbers(" padding=", {p.padding.data(), axes})
      .numbers(" dilation=", {p.dilation.data(), axes})
      .number(" groups=", p.groups)
      .flag(" transposed", p.transposed);
  if (p.transposed && p.output.rank == p.input.rank) {
    std::array<int64_t, 3> extra{};
    for (int axis = 0; axis < static_cast<int>(axes); ++axis) {
      extra[axis] = p.output.size[axis + 2] - output_size(p, axis);
    }
    if (extra != std::array<int64_t, 3>{}) key.numbers(" output_padding=", {extra.data(), axes});
  }
  key.flag(" bias", p.bias.present()).word(" layout=", layout_class(p.input));
  if (!is_contiguous(p.weight)) key.word(" w_layout=", layout_class(p.weight));
}

void describe_backward(const ConvProblem& p, Key& key) {
  describe(p, key);
  key.word(" grad_layout=", layout_class(p.output));
}

}  // namespace cliffless::convolution
