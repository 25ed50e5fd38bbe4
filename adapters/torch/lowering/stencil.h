// Weighted sums of pixels at positions that only the device knows: grid_sample and roi_align.
#pragma once

#include <vector>

#include "core/function_ref.h"
#include "lowering/shapes.h"

namespace cliffless::adapter::lowering {

// Its tensors broadcast to the points' shape, followed by a 1 that stands for the channels.
struct Tap {
  at::Tensor position;  // a whole number; it may be outside, or NaN
  at::Tensor weight;    // undefined for 1
  at::Tensor slope;     // the weight's derivative, if it was asked for
};

// A pixel's channels are one row of a table, and each step gathers or scatters one row for every
// point. No step holds more than the output does, however many taps there are.
class Stencil {
 public:
  // `images` is N x C x spatial sizes.
  explicit Stencil(const View& images);

  // Dimension 0 chooses the image. Every dimension but the channels needs its taps.
  void add(int dim, const std::vector<Tap>& taps);

  // Values are points... x C. Images have their usual order of dimensions.
  at::Tensor blend(const at::Tensor& images) const;
  at::Tensor spread(const at::Tensor& gradient) const;
  // The derivative of blend(images) . gradient by each axis that has slopes, in the order of add().
  std::vector<at::Tensor> derivatives(const at::Tensor& images, const at::Tensor& gradient) const;

 private:
  using Term = std::vector<const Tap*>;  // one tap of each axis
  // `row` is negative where a tap is outside.
  using Visit = FunctionRef<void(const at::Tensor& row, const Term& term)>;

  void for_each_term(Visit visit, const at::Tensor& row = {}, Term term = {}) const;
  at::Tensor table_of(const at::Tensor& images) const;
  at::Tensor fetch(const at::Tensor& table, const at::Tensor& row) const;

  View images_;
  int64_t rows_;
  std::vector<std::vector<Tap>> axes_;  // their positions are offsets into the table
};

}  // namespace cliffless::adapter::lowering
