// The ops, for programs that use the core without PyTorch. Each means what PyTorch's op of that
// name means. The caller provides the outputs, which must not overlap the inputs or each other.
// Each function runs the algorithm with the best cost estimate, or throws Error.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "cliffless/error.h"
#include "cliffless/view.h"

namespace cliffless {

struct ConvProblem {
  View input;   // batch, channels, then 1 to 3 spatial dimensions
  View weight;  // output channels, channels / groups, taps...; see `transposed`
  View bias;    // output channels; optional
  View output;  // batch, output channels, spatial...
  // One entry per spatial dimension, from index 0.
  std::array<int64_t, 3> stride{1, 1, 1};
  std::array<int64_t, 3> padding{0, 0, 0};
  std::array<int64_t, 3> dilation{1, 1, 1};
  int64_t groups = 1;
  // The weight is then channels, output channels / groups, taps..., and the output's size implies
  // the output padding.
  bool transposed = false;
};
void conv(const ConvProblem& problem);
// The gradients of that convolution. Both read `output` as the output's gradient, and ignore the
// bias. The first writes the input's gradient to `input`, the second the weight's to `weight`.
void conv_backward_input(const ConvProblem& problem);
void conv_backward_weight(const ConvProblem& problem);

// output = alpha * a * b + beta * addend, for matrices or for batches of them.
struct MatmulProblem {
  View a;       // (batch,) rows, depth
  View b;       // (batch,) depth, columns
  View addend;  // optional; the output's shape, with stride 0 where it repeats; unread if beta is 0
  View output;  // (batch,) rows, columns
  double alpha = 1;
  double beta = 1;
};
void matmul(const MatmulProblem& problem);

struct BatchNormProblem {
  View input;  // batch, channels, then 0 to 3 more dimensions
  View output;
  // The views below hold one value per channel.
  View weight;        // optional
  View bias;          // optional
  View running_mean;  // training: optional, and updated; otherwise required, and read
  View running_var;
  View mean;    // written in training
  View invstd;  // written in training: 1 / sqrt(variance + eps)
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};
void batch_norm(const BatchNormProblem& problem);

struct BatchNormBackwardProblem {
  View grad_output;
  View input;
  View weight;  // optional
  View mean;    // training: the forward pass's `mean`; otherwise the running mean
  View spread;  // training: the forward pass's `invstd`; otherwise the running variance
  // Each gradient is computed if its view is present.
  View grad_input;
  View grad_weight;
  View grad_bias;
  bool training = false;
  double eps = 1e-5;
};
void batch_norm_backward(const BatchNormBackwardProblem& problem);

struct AffineGridProblem {
  View theta;  // batch x 2 x 3, or batch x 3 x 4
  View grid;   // contiguous; batch x height x width x 2, or batch x depth x height x width x 3
  bool align_corners = false;
};
void affine_grid(const AffineGridProblem& problem);

enum class Interpolation : uint8_t { kBilinear, kNearest, kBicubic };
enum class Padding : uint8_t { kZeros, kBorder, kReflection };

// Volumes have a depth before each height, and three coordinates a point. Their bicubic mode
// has only the scalar reference.
struct GridSampleProblem {
  View input;  // batch, channels, height, width
  // Exactly one of these two is present. With `theta` no grid is ever built.
  View grid;    // batch, output height, output width, 2
  View theta;   // batch x 2 x 3; not for volumes
  View output;  // contiguous; batch, channels, output height, output width
  Interpolation interpolation = Interpolation::kBilinear;
  Padding padding = Padding::kZeros;
  bool align_corners = false;
};
void grid_sample(const GridSampleProblem& problem);

struct GridSampleBackwardProblem {
  GridSampleProblem forward;  // with a grid; `output` is the output's gradient, in any layout
  // Each is computed if it is present, and must be contiguous.
  View grad_input;
  View grad_grid;
};
void grid_sample_backward(const GridSampleBackwardProblem& problem);

// Each `_backward` function below reads `output` as the output's gradient, and writes the input's
// gradient to `input`.

enum class ResizeMode : uint8_t { kNearest, kNearestExact, kLinear, kCubic };

struct ResizeProblem {
  View input;  // batch, channels, then 1 to 3 spatial dimensions; uint8 too, but not backward
  View output;
  ResizeMode mode = ResizeMode::kLinear;
  bool align_corners = false;
  bool antialias = false;
  // One entry per spatial dimension, from index 0; 0 stands for the ratio of the sizes.
  std::array<double, 3> scale_factor{};
};
void resize(const ResizeProblem& problem);
void resize_backward(const ResizeProblem& problem);

// One entry per spatial dimension, from index 0. The output's size implies `ceil_mode`.
struct PoolWindow {
  std::array<int64_t, 3> size{1, 1, 1};
  std::array<int64_t, 3> stride{1, 1, 1};
  std::array<int64_t, 3> padding{0, 0, 0};
  std::array<int64_t, 3> dilation{1, 1, 1};
};

struct AvgPoolProblem {
  View input;  // batch, channels, then 1 to 3 spatial dimensions
  View output;
  PoolWindow window;      // without dilation
  bool adaptive = false;  // the sizes then imply the windows
  bool count_include_pad = true;
  int64_t divisor = 0;  // 0 stands for the window's count
};
void avg_pool(const AvgPoolProblem& problem);
void avg_pool_backward(const AvgPoolProblem& problem);

struct MaxPoolProblem {
  View input;  // batch, channels, then 1 to 3 spatial dimensions
  View output;
  View indices;  // int64, with the output's shape; the backward pass reads it
  PoolWindow window;
  bool adaptive = false;  // the windows follow from the two shapes, as in AvgPoolProblem
};
void max_pool(const MaxPoolProblem& problem);
void max_pool_backward(const MaxPoolProblem& problem);

// Throws for a box whose image does not exist, or whose corners are not finite.
struct RoiAlignProblem {
  View input;   // batch, channels, height, width
  View boxes;   // boxes x 5: image, x1, y1, x2, y2
  View output;  // contiguous, except backward; boxes, channels, bins down, bins across
  double spatial_scale = 1;
  int64_t sampling_ratio = 0;  // adaptive unless it is positive
  bool aligned = false;
};
void roi_align(const RoiAlignProblem& problem);
void roi_align_backward(const RoiAlignProblem& problem);

// For a result whose size depends on the data. It is called once, on the calling thread, with the
// result's dtype, sizes and dense strides, and returns memory for its elements.
using Allocate = std::function<void*(const View& layout)>;

struct NmsProblem {
  View boxes;   // boxes x 4: x1, y1, x2, y2; float32 or float64
  View scores;  // one per box
  double iou_threshold = 0.5;
  Allocate allocate;  // the indices of the boxes that are kept, by falling score; int64
};
void nms(const NmsProblem& problem);

struct NonzeroProblem {
  View input;         // of any dtype
  Allocate allocate;  // count x dimensions, column by column; int64
};
void nonzero(const NonzeroProblem& problem);

// input[:, ..., mask], where the mask has the sizes of the input's dimensions from `dim` on, or of
// some of them. A mask of the input's shape makes this PyTorch's masked_select.
struct MaskedSelectProblem {
  View input;  // of any dtype
  View mask;   // bool
  int dim = 0;
  Allocate allocate;  // contiguous; the input's sizes, with the count in place of the mask's
};
void masked_select(const MaskedSelectProblem& problem);

}  // namespace cliffless
