// Pairs each row of one matrix with each column of another, as a product does, where the step is no
// multiply-add of floats: products of integers, and distances.
#pragma once

#include "cliffless/view.h"

namespace cliffless::pairs {

// Batches of matrices with one dtype.
struct Job {
  View a, b;
  View start;  // optional: what the sums start from
  View output;
  double order = 2;  // of the distance between floats; other than 0, 1, 2 and inf, only for float32
};

// On one core.
double seconds(const Job& job);
void run(const Job& job);

}  // namespace cliffless::pairs
