// An output that is put together of views of the input: flips, pads, shuffles and unfolded windows.
#pragma once

#include <vector>

#include "core/tiling.h"
#include "ops/common.h"

namespace cliffless {

struct RearrangeProblem {
  enum Function : uint8_t {
    kFlip,
    kReflect,
    kReplicate,
    kShuffle,
    kUnshuffle,
    kUnfold,
    kLower,
    kUpper
  };
  static constexpr const char* kNames[] = {
      "flip", "reflect", "replicate", "pixel_shuffle", "pixel_unshuffle", "unfold", "tril", "triu"};

  // A box of the output, and the values that go there.
  struct Piece {
    Box box;
    View values;
  };

  Function function = kFlip;
  View input;
  View output;
  std::vector<Piece> pieces;  // together they cover the output, and a later one lies on top
  int64_t diagonal = 0;       // of kLower and kUpper, which clear what lies beyond it

  bool is_triangle() const { return function == kLower || function == kUpper; }
};

namespace rearranging {

// These fill in the pieces, given the input and the output.

// The output has the shape of `values`.
void take_whole(RearrangeProblem& problem, const View& values);
// By the function, with so many elements `before` the input in each dimension. No side is cropped.
void take_padded(RearrangeProblem& problem, const Extents& before);
// From a batch of images to batch, channels, two dimensions of taps, and two of windows.
void take_windows(RearrangeProblem& problem, const PoolWindow& window);

Refusal invalid(const RearrangeProblem& problem);
void describe(const RearrangeProblem& problem, Key& key);
Algorithm<RearrangeProblem> tiled();
void reference(const RearrangeProblem& problem);

}  // namespace rearranging
}  // namespace cliffless
