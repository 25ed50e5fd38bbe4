#include "model.h"

#include <ATen/ops/randn.h>
#include <torch/csrc/jit/serialization/import.h>

#include <cstdio>

int run_model(int count, char** words) {
  if (count != 2) {
    std::fprintf(stderr, "usage: %s MODEL\n", words[0]);
    return 2;
  }
  try {
    const c10::InferenceMode no_gradients;
    torch::jit::Module model = torch::jit::load(words[1]);
    at::manual_seed(0);
    const at::Tensor signals = at::randn({3300, 16, 30});
    double mean = 0;
    for (int i = 0; i < 20; ++i) mean = model.forward({signals}).toTensor().mean().item<double>();
    std::printf("%.4f\n", mean);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
