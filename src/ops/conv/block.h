// Cutting a convolution's outputs into blocks.
#pragma once

#include <array>
#include <optional>

#include "core/integer.h"
#include "ops/conv/correlation.h"

namespace cliffless::convolution {

// A block of outputs, for all channels.
struct Block {
  Range batch;
  std::array<Range, 3> spatial;

  int64_t positions() const {
    return batch.count * spatial[0].count * spatial[1].count * spatial[2].count;
  }
  bool operator==(const Block&) const = default;
};

struct Blocks {
  Split batch;
  std::array<Split, 3> spatial;

  // Blocks of about `positions`, which take whole rows if they can with `least_rows` of them.
  static Blocks of(int64_t images, const std::array<int64_t, 3>& sizes, int64_t positions,
                   int64_t least_rows = 1);
  static Blocks of(const Correlation& c, int64_t positions, int64_t least_rows = 1) {
    return of(c.batch(), {c.axes[0].out, c.axes[1].out, c.axes[2].out}, positions, least_rows);
  }

  int64_t count() const {
    return batch.pieces() * spatial[0].pieces() * spatial[1].pieces() * spatial[2].pieces();
  }
  // Takes a block's digits off the low end of a task number.
  Block take(int64_t& task) const;
  // No block is larger than block 0.
  Block operator[](int64_t number) const { return take(number); }
};

// The part of an input or output of a Correlation that belongs to `block`.
View block_of(const View& view, const Block& block, Range groups, Range channels);

// The part of the input that the outputs of `block` reach.
View input_of(const Correlation& c, const Block& block, Range groups, Range channels);

// How far a block's `outputs` along one axis reach outside the input.
struct Padding {
  int64_t outputs = 0;
  int64_t before = 0;
  int64_t after = 0;

  bool operator==(const Padding&) const = default;
};
std::array<Padding, 3> padding_of(const std::array<Axis, 3>& axes, const Block& block);

// One axis of a copy of the input: `count` runs, `pitch` apart. Run k holds what tap k of each of
// `outputs` reads.
struct Runs {
  Axis axis;
  Range outputs;
  int64_t count = 1;
  int64_t pitch = 0;
};
// Copies some images, groups and channels of `input` into a worker's own memory, of which `to`
// gives the start and the strides. What lies outside the input is left as it is.
void copy_runs(View to, const View& input, Range batch, Range groups, Range channels,
               const std::array<Runs, 3>& runs);

// The correlation that computes just these outputs.
Correlation part_of(const Correlation& c, const Block& block, Range groups, Range outs);

// A view of `data` with the shape of `part`, a result of block_of(). Its positions are rows `pitch`
// apart, and dimension `lanes`, kGroup or kChannel, runs along the rows. The other has size 1.
View as_rows(const View& part, void* data, DType dtype, int lanes, int64_t pitch);

// The pitch for which `part` is such a view itself, if there is one.
std::optional<int64_t> row_pitch(const View& part, DType dtype, int lanes);

}  // namespace cliffless::convolution
