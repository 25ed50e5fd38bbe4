// What stock would do with a convolution: its back end, its output's layout, and its time.
#pragma once

#include <ATen/native/ConvUtils.h>

#include "cliffless/ops.h"
#include "fingerprint.h"
#include "stock_work.h"
#include "tensors.h"

namespace cliffless::adapter {

struct ConvGeometry {
  at::IntArrayRef stride, padding, dilation;
  bool transposed;
  at::IntArrayRef output_padding;
  int64_t groups;

  Fingerprint fingerprint() const {
    return Fingerprint(stride, padding, dilation, transposed, output_padding, groups);
  }
  // Completes and checks a problem whose inputs are set already, and gives the output's sizes.
  Refusal describe(ConvProblem& problem, Extents& sizes) const;
};

enum class ConvPass { kForward, kInput, kWeight };

// These three take valid arguments only.
at::native::ConvBackend stock_conv_backend(const at::Tensor& input, const at::Tensor& weight,
                                           const OptionalTensor& bias,
                                           const ConvGeometry& geometry);
at::MemoryFormat stock_conv_format(const at::Tensor& input, const at::Tensor& weight,
                                   const OptionalTensor& bias, const ConvGeometry& geometry);
StockWork stock_conv_work(const ConvProblem& problem, at::native::ConvBackend backend,
                          ConvPass pass);

void add_conv_flags(Key& key);

}  // namespace cliffless::adapter
