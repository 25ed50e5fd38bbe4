// The arithmetic that stock multiplies in.
#pragma once

#include <ATen/Context.h>
#if __has_include(<torch/headeronly/version.h>)
#include <torch/headeronly/version.h>
#endif

#include "cliffless/view.h"
#include "core/platform.h"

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

inline bool cuda_multiplies_in_tf32() {
#if defined(TORCH_VERSION_MAJOR) && TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 210
  return at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
         at::Float32Precision::TF32;
#else
  return at::globalContext().float32Precision("cuda", "matmul") == "tf32";
#endif
}

// Accelerate multiplies on a unit of its own, which is said to do the work of all cores three times
// over. That was never measured here.
inline double stock_matrix_unit() {
  static const double gain = platform::cpu_has("apple_amx") ? 3 : 1;
  return gain;
}

// The speed of stock's large products, as a share of the nominal float32 or float64 peak.
inline double stock_product_speed(DType dtype, bool convolution) {
  using platform::cpu_has;
  static const bool amd = cpu_has("sse4a");
  static const double bfloat16 = cpu_has("amx_bf16")                         ? 8
                                 : cpu_has("avx512_bf16") || cpu_has("bf16") ? 1.6
                                                                             : 0;
  static const double float16 = cpu_has("amx_fp16")                            ? 8
                                : cpu_has("avx512_fp16") || cpu_has("asimdhp") ? 0.9
                                                                               : 0;
  // MKL is at its best on Intel's processors only.
  const double plain = amd && !convolution ? 0.55 : 0.88 * stock_matrix_unit();
  if (dtype == DType::kFloat64) return plain;
  if (dtype == DType::kFloat32)
    return lowers_precision(convolution) ? std::max(plain, bfloat16) : plain;
  const double native = dtype == DType::kFloat16 ? float16 : bfloat16;
  return native > 0 && at::globalContext().userEnabledMkldnn() ? native : 0.1;
}

}  // namespace cliffless::adapter
