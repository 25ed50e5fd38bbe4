#include "ops/layer/problem.h"

#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "ops/conv/problem.h"
#include "simd/machine.h"

namespace cliffless::layers {

Rows rows_of(const View& images) {
  const View pixels = merged(permuted(images, {0, 2, 3}));
  if (pixels.rank > 1 || (images.size[1] > 1 && images.stride[1] != 1)) return {nullptr, -1};
  return {images.as<float>(), pixels.size[0] > 1 ? pixels.stride[0] : images.size[1]};
}

Refusal invalid(const LayerProblem& p) {
  if (p.input.rank != 4 || p.output.rank != 4 || p.input.dtype != DType::kFloat32)
    return "a layer takes float32 images";
  if (p.weights.empty() || (p.weights.size() > 1 && p.groups > 1))
    return "a layer has one weight, or several and no groups";
  int64_t outputs = 0;
  for (size_t part = 0; part < p.weights.size(); ++part) {
    if (const Refusal reason = convolution::invalid(convolution_of(p, part))) return reason;
    outputs += p.weights[part].size[0];
  }
  if (outputs != p.output.size[1]) return "the output has the wrong number of channels";
  return rows_of(p.output).pitch < outputs ? "the output's pixels are not rows" : nullptr;
}

void describe(const LayerProblem& p, Key& key) {
  const std::array weight{p.output.size[1], p.group_inputs(), p.taps(0), p.taps(1)};
  key.word(" ", "f32");
  if (p.is_linear()) {
    key.numbers(" x=", {p.input.size.data(), 2}, 1).numbers(" w=", {weight.data(), 2});
  } else {
    key.shape(" x=", p.input, ~2U)
        .numbers(" w=", weight)
        .numbers(" stride=", p.stride)
        .numbers(" padding=", p.padding)
        .numbers(" dilation=", p.dilation)
        .number(" groups=", p.groups);
  }
  const Epilogue& e = p.epilogue;
  key.flag(" merged", p.weights.size() > 1)
      .flag(" scale", e.scale.data != nullptr)
      .flag(" shift", e.shift.data != nullptr)
      .flag(" residual", e.residual.data != nullptr || e.addend.data != nullptr)
      .flag(" activation", e.low > -INFINITY || e.high < INFINITY || !e.functions.empty())
      .flag(" changing_weights", p.prepared == nullptr);
}

ConvProblem convolution_of(const LayerProblem& p, size_t part) {
  int64_t first = 0;
  for (size_t i = 0; i < part; ++i) first += p.weights[i].size[0];
  return {p.input,
          p.weights[part],
          {},
          p.output.sliced(1, first, p.weights[part].size[0]),
          {p.stride[0], p.stride[1], 1},
          {p.padding[0], p.padding[1], 0},
          {p.dilation[0], p.dilation[1], 1},
          p.groups};
}

void finish(const LayerProblem& p) {
  const Rows output = rows_of(p.output);
  const int64_t cols = p.output.size[1];
  const Split rows = Split::even(p.pixels(), machine().l1_bytes / 8 / cols);
  parallel_each(
      rows.pieces(), workers_for(real(p.output.elements()) * 0.5 * kCycle), [&](int64_t task) {
        const Rows some = output.at(rows[task].first, 0);
        finish_rows(p.epilogue.at(rows[task].first, 0), some, some, rows[task].count, cols);
      });
}

void pack_filters(float* to, const LayerProblem& p, Range outputs, int64_t width) {
  int64_t start = 0;
  for (const View& weight : p.weights) {
    const int64_t first = std::max(outputs.first, start);
    const int64_t count = std::min(outputs.end(), start + weight.size[0]) - first;
    if (count > 0) {
      const View from = permuted(weight.sliced(0, first - start, count), {2, 3, 1, 0});
      const View panel =
          View::contiguous(to, DType::kFloat32, {p.taps(0), p.taps(1), p.group_inputs(), width});
      copy(panel.sliced(3, first - outputs.first, count), from);
    }
    start += weight.size[0];
  }
}

Prepared::Form form_of(const LayerProblem& p, const char* name, FunctionRef<Packed()> make) {
  return p.prepared != nullptr ? p.prepared->get(name, make) : std::make_shared<Packed>(make());
}

double seconds_with_form(const LayerProblem& p, double seconds, double values) {
  // Between two calls of a layer, the rest of a model pushes its weights out of the caches.
  constexpr double kFar = 1e9;
  const double weights = 4 * values * memory_seconds(kFar) / kFar;
  const double images = memory_seconds(bytes_of(p.input) + bytes_of(p.output));
  const double making = p.prepared != nullptr ? 0 : 8 * weights + 2 * values * kCycle;
  return 0.5e-6 + threaded(std::max(seconds, weights) + 0.3 * std::min(seconds, weights) +
                           0.3 * images + making);
}

}  // namespace cliffless::layers
