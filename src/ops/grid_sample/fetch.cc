#include "ops/grid_sample/fetch.h"

#include "core/element.h"
#include "core/integer.h"
#include "core/layout.h"
#include "engines/move/copy.h"
#include "ops/grid_sample/problem.h"
#include "simd/machine.h"

namespace cliffless::sampling {

View distinct_images(const View& input) {
  return input.stride[0] == 0 ? input.sliced(0, 0, 1) : input;
}

View fetched_from(const GridSampleProblem& p) {
  if (p.input.dtype == compute_dtype(p.input.dtype)) return p.input;
  View widened = contiguous_like(p.input, nullptr, DType::kFloat32);
  if (p.input.stride[0] == 0) widened.stride[0] = 0;
  return widened;
}

View fetchable(const GridSampleProblem& p, Scratch& scratch) {
  View images = fetched_from(p);
  if (images.dtype == p.input.dtype) return images;
  const View distinct = distinct_images(p.input);
  images.data = scratch.reserve(distinct.elements() * size_of(images.dtype));
  parallel_copy(contiguous_like(distinct, images.data, images.dtype), distinct);
  return images;
}

Fetch runs_for(const GridSampleProblem& p) {
  const View in = fetched_from(p);
  const int64_t lanes = machine().lanes(in.dtype);
  const int taps = taps_of(p.interpolation);
  const int64_t step = in.stride[in.rank - 1];
  if (*std::min_element(in.stride.begin() + 2, in.stride.end()) < 0) return Fetch::kGather;
  const bool fits = taps > 1 && taps <= lanes && taps <= in.size[in.rank - 1];
  if (in.stride[1] == 1 && in.size[1] > 1 && lanes >= 4) {
    const bool packed = in.rank == 4 && (step == 3 || step == 4) && in.size[1] <= step;
    return fits && packed && int64_t{4} * taps <= lanes ? Fetch::kPixelRuns : Fetch::kChannelRuns;
  }
  return step == 1 && fits ? Fetch::kRowRuns : Fetch::kGather;
}

double core_seconds(const GridSampleProblem& p, Fetch fetch) {
  const int64_t channels = p.input.size[1];
  const int64_t taps = footprint_of(p);
  const int64_t rows = taps / taps_of(p.interpolation);
  const int64_t loads = fetch == Fetch::kChannelRuns ? taps * ceil_div(channels, 4)
                        : fetch == Fetch::kPixelRuns ? taps * 3 / 4
                        : fetch == Fetch::kRowRuns   ? rows * channels
                                                     : taps * channels;
  // Only AVX-512 can merge a load into a vector without a shuffle.
  const double per_load =
      (fetch == Fetch::kGather ? 1.6 : 1.1) + (machine().vector_bytes < 64 ? 0.6 : 0);
  const double locate =
      real(20 * rows * ceil_div(channels, 16)) / real(machine().lanes(p.input.dtype));
  const double widening = size_of(p.input.dtype) == 2 ? 5 * bytes_of(distinct_images(p.input)) : 0;
  return real(p.output.elements() / channels) * (real(loads) * per_load + locate) * kCycle +
         0.5 * memory_seconds(bytes_of(p.output) + bytes_of(p.grid) + widening);
}

}  // namespace cliffless::sampling
