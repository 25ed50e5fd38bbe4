// A window is a zero-padded copy of the input that one block of outputs reads, in the dtype that
// kernels compute in. A tap is one position in the filter. The value that an output reads for a
// channel and tap is at offset(output) + offset(channel, tap), so kernels need no bounds checks.
#pragma once

#include <array>
#include <cstdint>

#include "core/workspace.h"
#include "ops/conv/block.h"

namespace cliffless::convolution {

// Which dimension is contiguous. It is padded to whole vectors.
enum class WindowOrder {
  kPlanar,
  kAdjacentOutputs,  // planar, and adjacent outputs read adjacent values even with a stride
  kChannelsLast,
  kGroupsLast,
};

struct WindowLayout {
  // The layout along one axis. If a stride or dilation would skip most of a plain copy, the axis is
  // "unfolded": it holds a separate run for each tap, of just the values that this tap reads.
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
  // Uses the source in place, without a copy. Only for outputs that read no padding.
  WindowLayout(const View& source, const std::array<Axis, 3>& source_axes);
  // For blocks up to `largest`.
  WindowLayout(const View& source, const std::array<Axis, 3>& source_axes, WindowOrder order,
               const Block& largest, int64_t groups, int64_t channels);

  // Views whose strides give offset(output) and offset(channel, tap), for list_offsets(). Their
  // dimensions are batch, depth, height, width; and channel, then the filter's three axes.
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

  // A block that overhangs the output reads past the input, where fill() leaves zeros. This repeats
  // the last row or column there, unless a real output needs those zeros as padding. A jump to zero
  // would add rounding error to a whole Winograd tile. Height and width must not be unfolded.
  void repeat_edges(const Block& block);

  template <class T>
  const T* data() const {
    return reinterpret_cast<const T*>(memory_.data());
  }

 private:
  View view() const {
    return {memory_.data(), layout_.shape.dtype, 6, layout_.shape.size, layout_.shape.stride};
  }
  void clear_padding(const Block& block);

  const WindowLayout& layout_;
  int64_t bytes_;
  Workspace<char> memory_;
  bool cleared_ = false;
  std::array<Padding, 3> padding_{};
};

}  // namespace cliffless::convolution
