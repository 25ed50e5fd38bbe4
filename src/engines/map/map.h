// Applies a function to views of one shape, element by element. The function is one loop over dense
// arrays. Layouts, dtypes, short rows and threads are dealt with here.
#pragma once

#include <array>

#include "cliffless/view.h"

namespace cliffless::map {

inline constexpr int kMostOperands = 3;
using Operands = std::array<const void*, kMostOperands>;
// Numbers that are the same for all elements.
using Parameters = std::array<double, 3>;
// `results` may be one of the operands. loops-inl.h makes these.
using Kernel = void (*)(void* results, const Operands& operands, const Parameters& parameters,
                        int64_t count);

// A view, and the dtype in which the kernel sees it.
struct Array {
  View view;
  DType dtype = DType::kFloat32;
};

struct Job {
  Kernel kernel;
  double cycles;  // for each element
  Array output;
  std::array<Array, kMostOperands> operands;  // absent ones come last
  Parameters parameters{};
};

// On one core.
double seconds(const Job& job);
void run(const Job& job);

}  // namespace cliffless::map
