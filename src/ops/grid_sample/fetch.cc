#include "ops/grid_sample/fetch.h"

#include <cstdlib>

#include "core/integer.h"
#include "ops/grid_sample/problem.h"
#include "simd/machine.h"

namespace cliffless::sampling {

Fetch runs_for(const GridSampleProblem& p) {
  const View& in = p.input;
  const int64_t lanes = machine().lanes(in.dtype);
  const int taps = taps_of(p.interpolation);
  if (in.stride[2] < 0 || in.stride[3] < 0) return Fetch::kGather;
  const bool fits = taps > 1 && taps <= lanes && taps <= in.size[3];
  if (in.stride[1] == 1 && in.size[1] > 1 && lanes >= 4) {
    const bool packed = (in.stride[3] == 3 || in.stride[3] == 4) && in.size[1] <= in.stride[3];
    return fits && packed && int64_t{4} * taps <= lanes ? Fetch::kPixelRuns : Fetch::kChannelRuns;
  }
  return in.stride[3] == 1 && fits ? Fetch::kRowRuns : Fetch::kGather;
}

Refusal refuse_large_image(const GridSampleProblem& p) {
  const View& in = p.input;
  const int64_t span =
      (in.size[2] - 1) * std::abs(in.stride[2]) + (in.size[3] - 1) * std::abs(in.stride[3]);
  const bool fits = span < INT32_MAX - 16 && std::max(in.size[2], in.size[3]) < 1 << 22;
  return fits ? nullptr : "one image spans 2^31 elements, or has a side of 2^22";
}

double core_seconds(const GridSampleProblem& p, Fetch fetch) {
  const int64_t channels = p.input.size[1];
  const int64_t taps = taps_of(p.interpolation);
  const int64_t loads = fetch == Fetch::kChannelRuns ? taps * taps * ceil_div(channels, 4)
                        : fetch == Fetch::kPixelRuns ? taps * taps * 3 / 4
                        : fetch == Fetch::kRowRuns   ? taps * channels
                                                     : taps * taps * channels;
  const double per_load = fetch == Fetch::kGather ? 1.6 : 1.1;
  const double locate = static_cast<double>(20 * taps * ceil_div(channels, 16)) /
                        static_cast<double>(machine().lanes(p.input.dtype));
  const auto points = static_cast<double>(p.output.elements()) / static_cast<double>(channels);
  return points * (static_cast<double>(loads) * per_load + locate) * kCycle +
         0.5 * memory_seconds(bytes_of(p.output) + bytes_of(p.grid));
}

}  // namespace cliffless::sampling
