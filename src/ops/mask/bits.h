#pragma once

#include <cstdint>

#include "cliffless/view.h"
#include "core/integer.h"
#include "core/workspace.h"

namespace cliffless::masking {

// Which elements of a view are not zero, one bit each, in row-major order. The view is read once,
// so a thread that changes it meanwhile cannot make the count and the list disagree.
class MaskBits {
 public:
  static constexpr int64_t kChunk = 4096;  // elements
  static constexpr int64_t kWords = kChunk / 64;
  // An array for one chunk's results, which whole vectors may be stored to.
  static constexpr int64_t kRoom = kChunk + 64;

  explicit MaskBits(const View& view);
  // One core's time for that.
  static double seconds(const View& view);

  int64_t chunks() const { return chunks_; }
  int64_t count() const { return starts_[chunks_]; }
  // Where a chunk's elements come among all that are selected.
  Range ranks(int64_t chunk) const { return {starts_[chunk], starts_[chunk + 1] - starts_[chunk]}; }

  // Lists their positions within the chunk.
  void list(int64_t chunk, int32_t* positions) const;
  // Keeps those of a chunk's kChunk values, which have 4 or 8 bytes each.
  void compress(int64_t chunk, const void* values, int64_t size, void* to) const;

 private:
  int64_t chunks_;
  Workspace<uint64_t> words_;
  Workspace<int64_t> starts_;
};

}  // namespace cliffless::masking
