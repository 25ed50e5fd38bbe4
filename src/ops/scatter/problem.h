// Values that are combined at the places that a tensor of indices names.
#pragma once

#include "ops/common.h"

namespace cliffless {

// output[..., indices[..., j, ...], ...] takes in source[..., j, ...], for one j after the other.
// Before it writes, an algorithm throws Unavailable for an index that is out of range.
struct ScatterProblem {
  enum Function : uint8_t { kSum, kProduct, kMax, kMin, kMean, kAssign };
  static constexpr const char* kNames[] = {"sum", "prod", "amax", "amin", "mean", "assign"};

  Function function = kSum;
  int dim = 0;
  View indices;  // int32 or int64, with the output's shape but for its size along `dim`
  View source;   // the shape of the indices
  View initial;  // what the output starts from: zeros if it is absent. It may be the output.
  View output;
  bool includes_initial = true;  // whether that counts at places which an index names
  bool from_end = false;         // whether a negative index counts from the end

  // These are for sums of floats, where each index names a whole slice.
  double alpha = 1;
  int64_t skipped = -1;  // an index that takes in nothing
  View picks;            // optional: for each j, the slice of the source to take in its place
  View weights;          // optional: for each j
};

namespace scattering {

Refusal invalid(const ScatterProblem& problem);
void describe(const ScatterProblem& problem, Key& key);

inline bool is_plain(const ScatterProblem& p) {
  return p.alpha == 1 && p.skipped < 0 && !p.picks.present() && !p.weights.present();
}

// Gives the output its initial values.
void start_output(const ScatterProblem& problem);
double starting_seconds(const ScatterProblem& problem);

Algorithm<ScatterProblem> grouped();
Algorithm<ScatterProblem> elements();
Terms exact(const ScatterProblem& problem, int output, int64_t place);
void reference(const ScatterProblem& problem);

}  // namespace scattering
}  // namespace cliffless
