#include "hooks/conv_stock.h"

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

StockWork stock_conv_work(const ConvProblem& p, ConvBackend backend, ConvPass pass) {
  const convolution::Correlation c(p);
  const DType dtype = p.input.dtype;
  const double multiply = multiply_add_seconds(c.multiply_adds(), dtype) / kCycle;
  const double tensors = bytes_of(p.input) + bytes_of(p.output) + bytes_of(p.weight);

  // Most back ends unfold the input and multiply matrices, one group after another.
  const double groups = real(c.groups());
  const double unfolded = real(c.positions()) * real(c.in_channels() * c.taps() * size_of(dtype));
  const bool fits = unfolded <= real(static_cast<int64_t>(platform::memory_limit())) / 4;
  const StockWork unfolding{
      .cycles = fits ? multiply / groups / (size_of(dtype) == 2 ? 0.02 : 0.5 * stock_matrix_unit())
                     : kNever,
      .bytes = unfolded,
      .passes = 3,
      .other_bytes = tensors / groups,
      .start = 5e-6,
      .repeats = groups * (backend == ConvBackend::NnpackSpatial ? 3 : 1)};
  if (backend != ConvBackend::Mkldnn && backend != ConvBackend::MkldnnTranspose) return unfolding;

  // oneDNN's lanes run over channels, and planar tensors are re-laid on the way in and out.
  const bool depthwise = c.groups() > 1 && c.in_channels() == 1 && c.out_channels() == 1;
  const bool scatters = pass != ConvPass::kWeight && p.transposed == (pass == ConvPass::kForward);
  const int64_t channels = depthwise ? c.groups() : scatters ? c.in_channels() : c.out_channels();
  const double filled = real(channels) / real(round_up(channels, machine().lanes(dtype)));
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
  const double speed = stock_product_speed(dtype, /*convolution=*/true) * filled /
                       (generic  ? 10
                        : ragged ? 2
                                 : 1);
  // Re-laying also pays for each plane, which shows where planes are short.
  const bool planar = p.output.stride[1] != 1;
  const double planes = planar ? real(p.input.size[0] * (p.input.size[1] + p.output.size[1])) : 0;
  const StockWork direct{.cycles = multiply / speed + 12 * planes,
                         .bytes = tensors,
                         .passes = planar ? 7 / filled : 1,
                         .other_bytes = 2 * bytes_of(p.weight),
                         .start = 15e-6};
  // It can also scatter by a matrix product, which does not depend on filling lanes with channels.
  return scatters && !depthwise && filled < 1 && unfolding.seconds() < direct.seconds() ? unfolding
                                                                                        : direct;
}

void add_conv_flags(Key& key) {
  key.flag(" no_onednn", !at::globalContext().userEnabledMkldnn())
      .flag(" no_nnpack", !at::globalContext().userEnabledNNPACK())
      .flag(" low_precision", lowers_precision(/*convolution=*/true));
}

}  // namespace cliffless::adapter
