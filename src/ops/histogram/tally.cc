// Bins are found in vectors. Neighbouring elements then count in different copies of the table, so
// that a run in one bin does not wait for its own last count.
#include <mutex>

#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "ops/histogram/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET

// `copies` is a power of two.
void find_bins(const HistogramProblem& p, const void* values, int32_t* HWY_RESTRICT slots,
               int32_t count, int32_t copies) {
  with_widened(p.input.dtype, [&]<class T>(T) HWY_ATTR {
    const T *const from = static_cast<const T*>(values), low = static_cast<T>(p.low),
                   high = static_cast<T>(p.high);
    const auto bins = static_cast<int32_t>(p.output.size[0]), end = count, ways = copies;
    CLIFFLESS_SIMD_LOOP
    for (int32_t i = 0; i < end; ++i)
      slots[i] = binning::bin_of(from[i], low, high, bins) * ways + (i & (ways - 1));
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::binning {
namespace {

double core_seconds(const HistogramProblem& p) {
  return 2 * real(p.input.elements()) * kCycle + memory_seconds(bytes_of(p.input));
}

void run(const HistogramProblem& p) {
  constexpr int64_t kTile = 2048;
  const int64_t bins = p.output.size[0];
  const int32_t copies = bins <= 512 ? 4 : 1;
  const Workspace<int64_t> totals(bins);
  std::fill_n(totals.data(), bins, 0);
  std::mutex adding;
  const Tiles tiles({&p.input}, kTile);
  // Each thread has a table of its own, which must be small beside its share of the input.
  const auto workers = static_cast<int>(
      std::clamp<int64_t>(p.input.elements() / (8 * bins), 1, workers_for(core_seconds(p))));
  parallel(tiles.count(), workers, [&](Tasks& tasks) {
    Stage source(widened_dtype(p.input.dtype), kTile);
    const Workspace<int64_t> table((bins + 1) * copies);
    int64_t* const counts = table.data();
    std::fill_n(counts, (bins + 1) * copies, 0);
    for (int64_t task = 0; tasks.next(task);) {
      const Tiles::Tile tile = tiles[task];
      const auto count = static_cast<int32_t>(tile.elements());
      alignas(64) int32_t slots[kTile];
      CLIFFLESS_DISPATCH(find_bins, p, source.fetch(tile.of(0)), slots, count, copies);
#pragma GCC unroll 4
      for (int32_t i = 0; i < count; ++i) ++counts[slots[i]];
    }
    const std::lock_guard lock(adding);
    for (int64_t i = 0; i < bins * copies; ++i) totals[i / copies] += counts[i];
  });
  convert(p.output, contiguous_like(p.output, totals.data(), DType::kInt64), 1);
}

}  // namespace

Algorithm<HistogramProblem> tally() {
  return {"tally", &accept_all<HistogramProblem>,
          [](const HistogramProblem& p) {
            return 2e-6 + 4 * real(p.output.size[0]) * kCycle + threaded(core_seconds(p));
          },
          &run};
}

}  // namespace cliffless::binning
#endif
