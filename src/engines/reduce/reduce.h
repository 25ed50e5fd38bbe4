// Reduces any set of a view's dimensions. A reduction says what state one value gives, and how two
// states merge; kernels-inl.h makes loops of that. Layouts, dtypes, short rows and threads are
// dealt with here. States merge in pairs, so rounding errors grow with the logarithm of the count.
#pragma once

#include <array>

#include "cliffless/view.h"

namespace cliffless::reduce {

// The states of up to this many results lie side by side, field after field.
inline constexpr int64_t kMostLanes = 2048;

// A matrix of values.
struct Block {
  const void* data;
  int64_t pitch;
  int64_t results;
  int64_t count;        // of the values for each result
  int64_t first;        // the index of the first of those
  const void* centers;  // one for each result, if the reduction has them
  double parameter;
};

// States are read and written in whole vectors.
struct Kernels {
  DType dtype = DType::kFloat32;   // that is computed in
  DType stored = DType::kFloat32;  // of a block: the same, or a narrower one
  int fields = 0;                  // 0 if there are no kernels
  bool is_indexed = false;         // field 1, and result 1, is an index as wide as `dtype`
  bool is_centered = false;
  bool counts = false;  // field 0, and result 0, is an integer as wide as `dtype`

  // A row of the block has one value for each result.
  void (*across)(const Block& block, void* states) = nullptr;
  // A row has all values for one result, and at least 16.
  void (*along)(const Block& block, void* states) = nullptr;
  // `earlier` takes in `later`.
  void (*merge)(void* earlier, const void* later, int64_t results) = nullptr;
  // Writes the results that are not null. The block has no data, and its count is the whole one.
  void (*finish)(const void* states, const Block& block, std::array<void*, 2> results) = nullptr;
};

struct Job {
  Kernels kernels;
  double cycles;  // for each value
  View input;
  uint32_t dims;  // a bit for each that is reduced
  // With the input's shape, and size 1 along `dims`. Either may be absent. An index counts through
  // `dims` in row-major order.
  std::array<View, 2> results;
  double parameter = 0;
  // A centered reduction is given its first value. This optional one starts from that too, and its
  // first result replaces it.
  Kernels center{};
};

// The view at index 0 of `dims`.
View first_of(const View& view, uint32_t dims);

// On one core.
double seconds(const Job& job);
void run(const Job& job);

}  // namespace cliffless::reduce
