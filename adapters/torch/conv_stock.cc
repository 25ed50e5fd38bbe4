#include "conv_stock.h"

#include <ATen/Context.h>

#include "core/integer.h"
#include "core/platform.h"
#include "ops/conv/problem.h"
#include "precision.h"
#include "simd/machine.h"

namespace cliffless::adapter {

using at::native::ConvBackend;

namespace {

// Stock computes a 1-D convolution as a 2-D one of height 1.
bool looks_channels_last(const at::Tensor& t) {
  if (t.dim() > 3) return t.suggest_memory_format() != at::MemoryFormat::Contiguous;
  const int64_t sizes[] = {t.size(0), t.size(1), 1, t.size(2)};
  const int64_t strides[] = {t.stride(0), t.stride(1), t.size(2) * t.stride(2), t.stride(2)};
  return c10::is_channels_last_strides_2d(at::IntArrayRef(sizes), at::IntArrayRef(strides));
}

}  // namespace

Refusal ConvGeometry::describe(ConvProblem& p, Extents& sizes) const {
  const auto axes = static_cast<size_t>(std::clamp(p.input.rank - 2, 0, 3));
  std::array<int64_t, 3> extra{};
  const std::pair<at::IntArrayRef, std::array<int64_t, 3>*> lists[] = {{stride, &p.stride},
                                                                       {padding, &p.padding},
                                                                       {dilation, &p.dilation},
                                                                       {output_padding, &extra}};
  for (const auto& [given, values] : lists) {
    if (given.size() != 1 && given.size() != axes) return "a parameter has the wrong length";
    for (size_t i = 0; i < axes; ++i) (*values)[i] = given[given.size() == 1 ? 0 : i];
  }
  p.groups = groups;
  p.transposed = transposed;
  if (const Refusal reason = convolution::invalid_inputs(p)) return reason;
  sizes = {p.input.size[0], convolution::output_channels(p)};
  for (int i = 0; i < static_cast<int>(axes); ++i) {
    // Whether stock takes more, where the dilation allows, depends on its back end.
    if (extra[i] < 0 || extra[i] >= (transposed ? p.stride[i] : 1))
      return "the output padding is unusual";
    sizes[i + 2] = convolution::output_size(p, i) + extra[i];
  }
  return nullptr;
}

ConvBackend stock_conv_backend(const at::Tensor& input, const at::Tensor& weight,
                               const OptionalTensor& bias, const ConvGeometry& g) {
  const auto symbolic = &c10::fromIntArrayRefKnownNonNegative;
  return at::native::select_conv_backend(input, weight, bias, symbolic(g.stride),
                                         symbolic(g.padding), symbolic(g.dilation), g.transposed,
                                         symbolic(g.output_padding), g.groups, std::nullopt);
}

at::MemoryFormat stock_conv_format(const at::Tensor& input, const at::Tensor& weight,
                                   const OptionalTensor& bias, const ConvGeometry& g) {
  // Stock makes a 1-D input contiguous, so its layout counts only where it is both.
  const bool by_input = looks_channels_last(input) && (input.dim() > 3 || input.is_contiguous());
  if (!by_input && !looks_channels_last(weight)) return at::MemoryFormat::Contiguous;
  const at::Tensor& cause = by_input ? input : weight;
  const at::Tensor lifted = cause.dim() == 3 ? cause.unsqueeze(2) : cause;
  return at::native::_determine_backend_memory_format(lifted, lifted,
                                                      stock_conv_backend(input, weight, bias, g));
}

double stock_conv_seconds(const ConvProblem& p, ConvBackend backend, ConvPass pass) {
  const int64_t outs = p.weight.size[0] / p.groups;
  const double depth = real(p.weight.elements() / p.weight.size[0]);
  const double multiply = multiply_add_seconds(real(p.output.elements()) * depth, p.input.dtype);
  const double tensors = bytes_of(p.input) + bytes_of(p.output) + bytes_of(p.weight);

  if (backend == ConvBackend::Mkldnn) {
    // Lanes run over channels, and planar tensors are re-laid for that on the way in and out.
    const int64_t channels = p.weight.size[1] == 1 && outs == 1 ? p.groups : outs;
    const double filled = real(channels) / real(round_up(channels, machine().lanes(p.input.dtype)));
    const double passes = p.output.stride[1] == 1 ? 1.5 : 4;
    return 15e-6 + threaded(multiply / (0.85 * filled) + passes * memory_seconds(tensors / filled));
  }
  // The others unfold the input and multiply matrices, one group after another.
  const double unfolded = bytes_of(p.output) / real(p.weight.size[0]) * depth;
  if (unfolded > real(static_cast<int64_t>(platform::memory_limit())) / 4) return kNever;
  const double seconds =
      5e-6 + threaded(multiply / real(p.groups) / 0.5 + 3 * memory_seconds(unfolded) +
                      memory_seconds(tensors / real(p.groups)));
  return real(p.groups) * seconds * (backend == ConvBackend::NnpackSpatial ? 3 : 1);
}

void add_conv_flags(Key& key) {
  key.flag(" no_onednn", !at::globalContext().userEnabledMkldnn())
      .flag(" no_nnpack", !at::globalContext().userEnabledNNPACK())
      .flag(" low_precision", lowers_precision(/*convolution=*/true));
}

}  // namespace cliffless::adapter
