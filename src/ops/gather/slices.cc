// Copies whole slices, where each index names one.
#include <cstring>

#include "core/parallel.h"
#include "engines/move/indices.h"
#include "engines/move/panels.h"
#include "engines/move/stage.h"
#include "ops/gather/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET

void copy_slices(const panels::Panel& panel, const SliceList& list, int64_t size) {
  constexpr int64_t kAhead = 8, kStep = kLanes<uint8_t>;
  const int64_t bytes = panel.width * size, to_pitch = panel.to_pitch * size,
                from_pitch = panel.from_pitch * size;
  const auto* const rows = static_cast<const uint8_t*>(panel.from);
  for (int64_t i = panel.items.first, end = panel.items.end(); i < end; ++i) {
    if (end > 1024 && i + kAhead < end)
      panels::prefetch(rows + list[i + kAhead] * from_pitch, bytes);
    uint8_t* const to = static_cast<uint8_t*>(panel.to) + i * to_pitch;
    const uint8_t* const from = rows + list[i] * from_pitch;
    if (bytes < kStep) {
      std::memcpy(to, from, bytes);
      continue;
    }
    for (int64_t at = 0; at < bytes - kStep; at += kStep) store(load(from + at), to + at);
    store(load(from + bytes - kStep), to + bytes - kStep);
  }
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless::gathering {
namespace {

panels::Job job_of(const GatherProblem& p) {
  const int64_t count = p.output.size[p.dim];
  return {p.output, p.input, p.dim, count, count, /*updates=*/false, p.input.dtype};
}

// Each slice then has its own runs of memory in both views, along different dimensions.
bool turns_slices(const GatherProblem& p) {
  const int from = fastest_dim(p.input), to = fastest_dim(p.output);
  return from != to && from != p.dim && to != p.dim &&
         p.output.elements() >= 512 * p.output.size[p.dim];
}

void turn_slices(const GatherProblem& p, const SliceList& list, int workers) {
  const View output = p.output.sliced(p.dim, 0, 1), input = p.input.sliced(p.dim, 0, 1);
  const Tiles tiles({&output, &input}, 16384, 32);
  parallel_each(tiles.count() * p.output.size[p.dim], workers, [&](int64_t task) {
    const Tiles::Tile tile = tiles[task % tiles.count()];
    const int64_t j = task / tiles.count();
    copy(tile.of(0).shifted(j * output.stride[p.dim]),
         tile.of(1).shifted(list[j] * input.stride[p.dim]));
  });
}

Refusal refuse(const GatherProblem& p) {
  if (!name_slices(p.indices, p.dim)) return "the indices do not name whole slices";
  return turns_slices(p) || panels::can_run(job_of(p))
             ? nullptr
             : "the slices are strided, and too many to stage";
}

void run(const GatherProblem& p) {
  const SliceList list(p.indices, p.dim, p.input.size[p.dim], p.from_end);
  if (turns_slices(p))
    return turn_slices(p, list, workers_for(memory_seconds(2 * bytes_of(p.output))));
  panels::run(job_of(p), [&](const panels::Panel& panel) {
    CLIFFLESS_DISPATCH(copy_slices, panel, list, size_of(p.input.dtype));
  });
}

}  // namespace

Algorithm<GatherProblem> slices() {
  return {"slices", &refuse,
          [](const GatherProblem& p) {
            return 1e-6 + threaded(turns_slices(p) ? memory_seconds(3 * bytes_of(p.output))
                                                   : panels::seconds(job_of(p)));
          },
          &run};
}

}  // namespace cliffless::gathering
#endif
