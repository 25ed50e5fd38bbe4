// A window is a padded copy of the input that a block of outputs reaches, in the dtype that kernels
// compute in. In it, an output's input for a tap is at offset(output) + offset(channel, tap).
#pragma once

#include <array>
#include <cstdint>

#include "core/workspace.h"
#include "ops/conv/block.h"

namespace cliffless::convolution {

// Which dimension is contiguous. It is padded to whole vectors.
enum class WindowOrder {
  kPlanar,
  kAdjacentOutputs,  // planar, and neighbours in a row of outputs are neighbours for every tap
  kChannelsLast,
  kGroupsLast,
};

struct WindowLayout {
  // Along one axis. Where a stride or dilation would skip most of a plain copy, each tap gets a
  // copy of its own.
  struct Span {
    int64_t extent;
    int64_t out_step;
    int64_t tap_step;
    bool unfolded;
  };

  View input;
  std::array<Axis, 3> axes;
  std::array<Span, 3> spans;
  View shape;  // with a Correlation's dimensions; it has no data
  int64_t elements;

  WindowLayout() = default;
  // The source itself, for outputs that read no padding. It needs no memory.
  WindowLayout(const View& source, const std::array<Axis, 3>& source_axes);
  // For blocks up to `largest`.
  WindowLayout(const View& source, const std::array<Axis, 3>& source_axes, WindowOrder order,
               const Block& largest, int64_t groups, int64_t channels);

  // Shapes for list_offsets(): batch, depth, height, width; and channel, three axes of taps.
  View outputs(const Block& block) const;
  View taps(int64_t channels) const;

  // One core's time to fill it.
  double seconds() const;
};

// One worker's window.
class Window {
 public:
  explicit Window(const WindowLayout& layout);

  // The block may reach past the last output.
  void fill(const Block& block, Range groups, Range channels);

  // After fill(), for a window with no unfolded height or width: where only outputs past the last
  // read past the input, gives them the last row or column in place of zeros.
  void repeat_edges(const Block& block);

  template <class T>
  const T* data() const {
    return reinterpret_cast<const T*>(memory_.data());
  }

 private:
  void clear_padding(const Block& block);

  const WindowLayout& layout_;
  int64_t bytes_;
  Workspace<char> memory_;
  bool cleared_ = false;
  std::array<Padding, 3> padding_{};
};

}  // namespace cliffless::convolution
