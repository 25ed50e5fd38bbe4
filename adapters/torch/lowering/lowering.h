// Ops written as static-shape ATen ops, for devices that would otherwise fall back to the CPU.
// No value is ever read on the host. Each takes a valid problem, whose views have no data.
#pragma once

#include <ATen/core/TensorBody.h>
#include <ATen/core/operator_name.h>

#include <tuple>

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::adapter::lowering {

// Whether the op, named as in "aten::add.Tensor", or its `out` form has a kernel for this key.
bool has_kernel(const c10::OperatorName& name, c10::DispatchKey backend);

// A lowering into ops that fall back would be worse than the one fallback that it replaces.
Refusal refuse_backend(c10::DispatchKey backend);

at::Tensor affine_grid(const AffineGridProblem& problem, const at::Tensor& theta);
// Theta's gradient. This one is differentiable, and may be called above autograd.
at::Tensor affine_grid_backward(const at::Tensor& gradient, bool align_corners);

at::Tensor grid_sample(const GridSampleProblem& problem, const at::Tensor& input,
                       const at::Tensor& grid);
std::tuple<at::Tensor, at::Tensor> grid_sample_backward(const GridSampleBackwardProblem& problem,
                                                        const at::Tensor& gradient,
                                                        const at::Tensor& input,
                                                        const at::Tensor& grid);

// `given` is the input, or backward the output's gradient.
at::Tensor resize(const ResizeProblem& problem, const at::Tensor& given, bool backward);

Refusal refuse(const RoiAlignProblem& problem);
at::Tensor roi_align(const RoiAlignProblem& problem, const at::Tensor& given,
                     const at::Tensor& boxes, bool backward);

}  // namespace cliffless::adapter::lowering
