// A convolution and its gradients are sums over the same terms. Each term ties an element of the
// input, one of the weight and one of the output, and adds the product of two to the third.
#include <array>
#include <vector>

#include "core/element.h"
#include "core/layout.h"
#include "ops/conv/algorithms.h"

namespace cliffless::convolution {
namespace {

enum Role { kInput, kWeight, kOutput };

// The index of each dimension of the element with row-major position `index`.
Extents indices_of(const View& view, int64_t index) {
  Extents at{};
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    at[dim] = index % view.size[dim];
    index /= view.size[dim];
  }
  return at;
}

void sum_terms(const ConvProblem& p, Role result, const View& bias) {
  std::array<View, 3> views{p.input, p.weight, p.output};
  const View destination = views[result];
  std::vector<double> sums(destination.elements());
  for (int64_t i = 0; i < destination.elements(); ++i) {
    sums[i] = read_or(bias, indices_of(destination, i)[1], 0);
  }
  views[result] = contiguous_like(destination, sums.data(), DType::kFloat64);

  // The window slides over `image`, once for each element of `map`.
  const Role image = p.transposed ? kOutput : kInput;
  const Role map = p.transposed ? kInput : kOutput;
  const int64_t channels = p.weight.size[1];
  const View window = p.weight.sliced(0, 0, 1).sliced(1, 0, 1);
  for (int64_t i = 0; i < views[map].elements(); ++i) {
    const Extents out = indices_of(views[map], i);
    const int64_t first_channel = out[1] / (p.weight.size[0] / p.groups) * channels;
    for (int64_t t = 0; t < window.elements(); ++t) {
      const Extents tap = indices_of(window, t);
      std::array<int64_t, 3> at{};
      at[map] = offset_of(views[map], i);
      at[image] = out[0] * views[image].stride[0] + first_channel * views[image].stride[1];
      at[kWeight] = out[1] * views[kWeight].stride[0];
      bool inside = true;
      for (int dim = 2; dim < p.input.rank; ++dim) {
        const int a = dim - 2;
        const int64_t x = out[dim] * p.stride[a] + tap[dim] * p.dilation[a] - p.padding[a];
        inside &= x >= 0 && x < views[image].size[dim];
        at[image] += x * views[image].stride[dim];
        at[kWeight] += tap[dim] * views[kWeight].stride[dim];
      }
      if (!inside && result == image) continue;
      for (int64_t c = 0; c < channels; ++c) {
        double product = 1;
        for (const Role role : {kInput, kWeight, kOutput}) {
          if (role != result) product *= role == image && !inside ? 0 : read(views[role], at[role]);
        }
        sums[at[result]] += product;
        at[image] += views[image].stride[1];
        at[kWeight] += views[kWeight].stride[1];
      }
    }
  }
  for (int64_t i = 0; i < destination.elements(); ++i) {
    write(destination, offset_of(destination, i), sums[i]);
  }
}

}  // namespace

void reference(const ConvProblem& p) { sum_terms(p, kOutput, p.bias); }
void reference_backward_input(const ConvProblem& p) { sum_terms(p, kInput, {}); }
void reference_backward_weight(const ConvProblem& p) { sum_terms(p, kWeight, {}); }

}  // namespace cliffless::convolution
