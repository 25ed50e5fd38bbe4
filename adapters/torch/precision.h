#pragma once

#include <ATen/Context.h>
#if __has_include(<torch/headeronly/version.h>)
#include <torch/headeronly/version.h>
#endif

namespace cliffless::adapter {

// Whether the program lets oneDNN compute float32 convolutions, or matrix products, in fewer bits.
inline bool lowers_precision(bool convolution) {
#if defined(TORCH_VERSION_MAJOR) && TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 210
  const auto precision = at::globalContext().float32Precision(
      at::Float32Backend::MKLDNN, convolution ? at::Float32Op::CONV : at::Float32Op::MATMUL);
  return precision == at::Float32Precision::BF16 || precision == at::Float32Precision::TF32;
#else
  const auto precision =
      at::globalContext().float32Precision("mkldnn", convolution ? "conv" : "matmul");
  return precision == "bf16" || precision == "tf32";
#endif
}

}  // namespace cliffless::adapter
