// A convolution or a linear layer of a graph: float32, channels last, with an epilogue.
#pragma once

#include <span>
#include <vector>

#include "core/terms.h"
#include "core/workspace.h"
#include "engines/multiply/epilogue.h"
#include "ops/common.h"
#include "ops/layer/prepared.h"

namespace cliffless {

// A linear layer has one pixel in each image.
struct LayerProblem {
  View input;  // batch, channels, height, width; any strides
  // Output channels, channels / groups, height, width. Layers that read one input and have no
  // groups may be merged, and the output then has the channels of each in turn.
  std::span<const View> weights;
  Prepared* prepared = nullptr;  // null if the weights may change, or have no room for copies
  View output;                   // see rows_of()
  std::array<int64_t, 2> stride{1, 1}, padding{0, 0}, dilation{1, 1};
  int64_t groups = 1;
  Epilogue epilogue;

  int64_t taps(int axis) const { return weights[0].size[2 + axis]; }
  int64_t taps() const { return taps(0) * taps(1); }
  int64_t group_inputs() const { return input.size[1] / groups; }
  int64_t group_outputs() const { return output.size[1] / groups; }
  int64_t depth() const { return taps() * group_inputs(); }
  int64_t pixels() const { return output.elements() / output.size[1]; }
  bool is_linear() const {
    return taps() == 1 && groups == 1 && plane_of(input) * plane_of(output) == 1 &&
           padding[0] + padding[1] == 0;
  }
};

namespace layers {

// A batch of images as a matrix with a row for each pixel. Its pitch is -1 if the channels are not
// dense, or the pixels not evenly spaced.
Rows rows_of(const View& images);

Refusal invalid(const LayerProblem& problem);
void describe(const LayerProblem& problem, Key& key);

// The sums that one of the weights gives, without the epilogue.
ConvProblem convolution_of(const LayerProblem& problem, size_t part);
// Applies the epilogue to an output that holds the sums, on all threads.
void finish(const LayerProblem& problem);

// Writes the weights of some output channels as taps, input channels and rows of `width`.
void pack_filters(float* to, const LayerProblem& problem, Range outputs, int64_t width);
// The form that `make` gives, kept from an earlier call if the weights allow that.
Prepared::Form form_of(const LayerProblem& problem, const char* name, FunctionRef<Packed()> make);
// An Algorithm::prepare, of a function that calls form_of().
template <Prepared::Form (*kForm)(const LayerProblem&)>
void prepare(const LayerProblem& problem) {
  if (problem.prepared != nullptr) kForm(problem);
}
// The time of arithmetic that takes `seconds` on one core, and reads a form of that many values.
double seconds_with_form(const LayerProblem& problem, double seconds, double values);

Algorithm<LayerProblem> prepacked();
// Computes only some runs of pixels with it.
void compute_plainly(const LayerProblem& problem, std::vector<Range> pixels);
Algorithm<LayerProblem> depthwise();
// With transformed tiles of kPoints by kPoints: 4 or 6.
template <int kPoints>
Algorithm<LayerProblem> winograd();
Algorithm<LayerProblem> unpacked();

Terms exact(const LayerProblem& problem, int output, int64_t place);
void reference(const LayerProblem& problem);

}  // namespace layers
}  // namespace cliffless
