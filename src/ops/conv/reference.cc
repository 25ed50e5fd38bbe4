#include "core/element.h"
#include "core/layout.h"
#include "ops/conv/algorithms.h"

namespace cliffless::convolution {
namespace {

// The index of each dimension of the element with row-major position `index`.
Extents indices_of(const View& view, int64_t index) {
  Extents at{};
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    at[dim] = index % view.size[dim];
    index /= view.size[dim];
  }
  return at;
}

}  // namespace

void reference(const ConvProblem& p) {
  const int64_t channels = p.weight.size[1];
  const View window = p.weight.sliced(0, 0, 1).sliced(1, 0, 1);
  for (int64_t i = 0; i < p.output.elements(); ++i) {
    const Extents out = indices_of(p.output, i);
    const int64_t first_channel = out[1] / (p.weight.size[0] / p.groups) * channels;
    double sum = read_or(p.bias, out[1], 0);
    for (int64_t t = 0; t < window.elements(); ++t) {
      const Extents tap = indices_of(window, t);
      int64_t x = out[0] * p.input.stride[0] + first_channel * p.input.stride[1];
      bool inside = true;
      for (int dim = 2; dim < p.input.rank; ++dim) {
        const int a = dim - 2;
        const int64_t at = out[dim] * p.stride[a] + tap[dim] * p.dilation[a] - p.padding[a];
        inside &= at >= 0 && at < p.input.size[dim];
        x += at * p.input.stride[dim];
      }
      const int64_t w = out[1] * p.weight.stride[0] + offset_of(window, t);
      for (int64_t c = 0; c < channels; ++c) {
        const double value = inside ? read(p.input, x + c * p.input.stride[1]) : 0;
        sum += value * read(p.weight, w + c * p.weight.stride[1]);
      }
    }
    write(p.output, offset_of(p.output, i), sum);
  }
}

}  // namespace cliffless::convolution
