// The core without PyTorch: a moving average as a 1-D convolution.
#include <cliffless/ops.h>

#include <cstdio>

int main() {
  using cliffless::DType;
  using cliffless::View;

  float signal[] = {1, 2, 4, 8};
  float window[] = {0.5, 0.5};
  float average[3];

  cliffless::ConvProblem problem;
  problem.input = View::contiguous(signal, DType::kFloat32, {1, 1, 4});
  problem.weight = View::contiguous(window, DType::kFloat32, {1, 1, 2});
  problem.output = View::contiguous(average, DType::kFloat32, {1, 1, 3});
  cliffless::conv(problem);

  for (const float value : average) std::printf("%g\n", value);
}
