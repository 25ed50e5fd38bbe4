// Several float32 functions in one pass. What lies between them stays in L1.
#pragma once

#include <span>

#include "engines/map/map.h"

namespace cliffless::map {

struct Chain {
  static constexpr int kMostInputs = 5, kMostLinks = 12;

  struct Link {
    Kernel kernel;
    Parameters parameters;
    // An input's number, or kMostInputs plus an earlier link's. Unused ones are 0.
    std::array<int, kMostOperands> operands;
  };

  View output;                           // of the last link
  std::array<View, kMostInputs> inputs;  // of the output's shape; absent ones come last
  std::span<const Link> links;
  double cycles;  // for each element
};

void run(const Chain& chain);

}  // namespace cliffless::map
