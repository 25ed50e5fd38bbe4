#include "ops/grid_sample/packed_images.h"

#include "core/layout.h"
#include "engines/move/packs.h"
#include "ops/grid_sample/fetch.h"
#include "ops/grid_sample/problem.h"
#include "simd/machine.h"

namespace cliffless::sampling {

PackedImages::PackedImages(const View& input, int64_t step, int workers)
    : width_(pack_width(input.size[1])), input_(input) {
  const int64_t channels = input.size[1];
  const View distinct = distinct_images(input);
  if (distinct.size[0] * ceil_div(channels, step) < int64_t{2} * workers) {
    input_ = in_packs(distinct, width_, all_, /*on_all_threads=*/true);
    input_.size[1] = round_up(channels, width_);
    if (distinct.size[0] == 1) input_.stride[0] = 0;
  }
  blocks_ = {channels,
             lies_in_packs(input_, width_) ? std::max<int64_t>(step, 4 * kWidestPack) : step};
}

View PackedImages::get(int64_t image, Range block, Cache& cache) const {
  const int64_t count = std::min(round_up(block.count, width_), input_.size[1] - block.first);
  const View part = part_of(input_, image, {block.first, count});
  if (cache.source != part.data || cache.packs.size[1] != count) {
    cache.packs = in_packs(part, width_, cache.scratch);
    cache.source = part.data;
  }
  return cache.packs;
}

Refusal refuse_packs(const View& input) {
  const double pixels = real(plane_of(input));
  // With few units, all channels are staged side by side.
  const double channels = real(round_up(input.size[1], kWidestPack));
  return pixels * channels >= INT32_MAX ? "one image has about 2^31 elements or more"
                                        : refuse_large_image(input);
}

double staging_seconds(const GridSampleProblem& p) {
  const int width = pack_width(p.input.size[1]);
  if (lies_in_packs(p.input, width)) return 0;
  const View distinct = distinct_images(p.input);
  const double padded =
      real(distinct.elements() / p.input.size[1] * round_up(p.input.size[1], std::max(width, 8)));
  return padded * 0.4 * kCycle + memory_seconds(2 * bytes_of(distinct));
}

double visiting_seconds(const GridSampleProblem& p) {
  const int width = pack_width(p.input.size[1]);
  const double packs = real(p.output.size[0] * points_of(p) * ceil_div(p.input.size[1], width));
  const double vectors = real(ceil_div(width, machine().lanes(p.input.dtype)));
  return packs * (4 + 2.5 * vectors + footprint_of(p) * (1.2 + 0.5 * vectors)) * kCycle +
         0.5 * memory_seconds(bytes_of(p.output) + bytes_of(p.grid));
}

}  // namespace cliffless::sampling
