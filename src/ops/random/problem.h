// Random numbers, made of a generator's words in the way that PyTorch makes them.
#pragma once

#include <optional>

#include "core/function_ref.h"
#include "engines/random/twister.h"
#include "ops/common.h"

namespace cliffless {

struct RandomState {
  Twister twister;
  std::optional<double> spare;  // a standard normal number that was drawn and not used
};

// The host's generator, which threads may share.
class RandomSource {
 public:
  // The state stays as it was if `draw` throws.
  virtual void advance(FunctionRef<void(RandomState&)> draw) = 0;

 protected:
  ~RandomSource() = default;
};

struct RandomProblem {
  enum Function : uint8_t { kUniform, kNormal, kInteger, kExponential, kBernoulli };
  static constexpr const char* kNames[] = {"uniform", "normal", "randint", "exponential",
                                           "bernoulli"};

  // How normal numbers are made of uniform ones, by the method of Box and Muller.
  enum Normals : uint8_t {
    kPolynomialBlocks,  // 8 radii and then 8 angles, in float, with the polynomials of Cephes
    kLibraryBlocks,     // the same with the C library's functions, in float or double
    kPairs,             // an angle and then a radius, in double
  };

  Function function = kUniform;
  // From and to; the mean and the standard deviation; the rate; the chance of a 1.
  double first = 0, second = 1;
  int64_t lowest = 0;  // of the integers
  uint64_t range = 1;
  Normals normals = kLibraryBlocks;
  View output;  // contiguous, and filled in that order
  View
      chances;  // optional, with the output's shape. An algorithm throws Unavailable for a bad one.
  RandomSource* source = nullptr;

  bool has_blocks() const { return function == kNormal && normals != kPairs; }
  // For each element.
  int words() const;
};

namespace drawing {

inline constexpr int64_t kBlock = 16;

Refusal invalid(const RandomProblem& problem);
void describe(const RandomProblem& problem, Key& key);
[[noreturn]] void throw_bad_chance();

// A last block that is not whole is drawn afresh, over the end of the one before. So many words go
// unused before it.
int64_t words_before_last_block(const RandomProblem& problem);

// The standard normal numbers of two uniform ones: that of the cosine, and that of the sine.
std::pair<double, double> normal_pair(double angle, double radius);

Algorithm<RandomProblem> stream();
void reference(const RandomProblem& problem);

}  // namespace drawing
}  // namespace cliffless
