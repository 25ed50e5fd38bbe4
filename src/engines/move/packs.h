// Kernels that visit scattered pixels put their lanes across channels. They see an image as pixels
// of adjacent channels in the compute dtype, and handle one pack of those channels at a time.
#pragma once

#include "cliffless/view.h"
#include "core/workspace.h"

namespace cliffless {

// 16 floats are a cache line, so no pixel is fetched for less.
inline constexpr int kWidestPack = 16;

// 1, 4, 8 or 16.
constexpr int pack_width(int64_t channels) {
  return channels == 1 ? 1 : channels <= 4 ? 4 : channels <= 8 ? 8 : kWidestPack;
}

// Whether kernels can work on a batch-and-channels view where it lies.
bool lies_in_packs(const View& view, int width);

// A channels-last view of scratch memory with the sizes of `shape`. Its pixels are padded to whole
// packs.
View packs_like(const View& shape, int width, Scratch& scratch);
// The same view with the padding as channels.
View with_padding(const View& packs);

// `view` itself if it lies in packs, and otherwise a copy whose padding is zero.
View in_packs(const View& view, int width, Scratch& scratch, bool on_all_threads = false);

}  // namespace cliffless
