#include "conv_stock.h"

#include <ATen/Context.h>

#include "core/integer.h"
#include "core/platform.h"
#include "ops/conv/correlation.h"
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
  const convolution::Correlation c(p);
  const DType dtype = p.input.dtype;
  const double multiply = multiply_add_seconds(c.multiply_adds(), dtype);
  const double tensors = bytes_of(p.input) + bytes_of(p.output) + bytes_of(p.weight);
  const double speed = stock_product_speed(dtype, /*convolution=*/true);

  const bool depthwise = c.groups() > 1 && c.in_channels() == 1 && c.out_channels() == 1;
  const bool scatters = pass != ConvPass::kWeight && p.transposed == (pass == ConvPass::kForward);
  // oneDNN too may multiply matrices, to scatter long kernels into few channels: an inverse STFT.
  const bool unfolds = scatters && !depthwise && c.taps() >= 128 && c.in_channels() <= 4;

  if ((backend == ConvBackend::Mkldnn || backend == ConvBackend::MkldnnTranspose) && !unfolds) {
    // Lanes run over channels, and planar tensors are re-laid for that on the way in and out.
    const int64_t channels = depthwise ? c.groups() : scatters ? c.in_channels() : c.out_channels();
    const double filled = real(channels) / real(round_up(channels, machine().lanes(dtype)));
    const bool planar = p.output.stride[1] != 1;
    // It has no fast depthwise kernel for a dilated volume, and fast depthwise gradients only for
    // small, two-dimensional, undilated filters.
    const bool dilated = c.axes[2].dilation > 1, volume = c.axes[0].taps > 1;
    const bool generic = depthwise && (pass == ConvPass::kForward
                                           ? dilated && volume
                                           : volume || dilated || size_of(dtype) == 2 ||
                                                 (pass == ConvPass::kWeight && c.axes[2].taps > 3));
    // Its gradients are also slow for groups that do not fill its blocks of channels.
    const bool ragged = !depthwise && c.groups() > 1 && pass != ConvPass::kForward &&
                        (c.in_channels() % 8 != 0 || c.out_channels() % 8 != 0);
    return 15e-6 + threaded(multiply *
                                (generic  ? 10
                                 : ragged ? 2
                                          : 1) /
                                (speed * filled) +
                            memory_seconds(tensors) * (planar ? 7 / filled : 1) +
                            memory_seconds(2 * bytes_of(p.weight)));
  }
  // The others unfold the input and multiply matrices, one group after another.
  const double unfolded = real(c.positions()) * real(c.in_channels() * c.taps() * size_of(dtype));
  if (unfolded > real(static_cast<int64_t>(platform::memory_limit())) / 4) return kNever;
  const double groups = real(c.groups());
  const double seconds =
      5e-6 + threaded(multiply / groups / (size_of(dtype) == 2 ? 0.02 : 0.5) +
                      3 * memory_seconds(unfolded) + memory_seconds(tensors / groups));
  return groups * seconds * (backend == ConvBackend::NnpackSpatial ? 3 : 1);
}

void add_conv_flags(Key& key) {
  key.flag(" no_onednn", !at::globalContext().userEnabledMkldnn())
      .flag(" no_nnpack", !at::globalContext().userEnabledNNPACK())
      .flag(" low_precision", lowers_precision(/*convolution=*/true));
}

}  // namespace cliffless::adapter
