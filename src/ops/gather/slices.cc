// Copies whole slices, where each index names one.
#include <cstring>

#include "engines/move/indices.h"
#include "engines/move/panels.h"
#include "ops/gather/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET

void copy_slices(const panels::Panel& panel, const SliceList& list, int64_t size) {
  constexpr int64_t kAhead = 8, kStep = kLanes<uint8_t>;
  const int64_t bytes = panel.width * size, to_pitch = panel.to_pitch * size, from_pitch = panel.from_pitch * size;
  const auto* const rows = static_cast<const uint8_t*>(panel.from);
  for (int64_t i = panel.items.first, end = panel.items.end(); i < end; ++i) {
    if (end > 1024 && i + kAhead < end) panels::prefetch(rows + list[i + kAhead] * from_pitch, bytes);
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

Refusal refuse(const GatherProblem& p) {
  if (!name_slices(p.indices, p.dim)) return "the indices do not name whole slices";
  return panels::can_run(job_of(p)) ? nullptr : "the slices are strided, and too many to stage";
}

void run(const GatherProblem& p) {
  const SliceList list(p.indices, p.dim, p.input.size[p.dim], p.from_end);
  panels::run(job_of(p), [&](const panels::Panel& panel) {
    CLIFFLESS_DISPATCH(copy_slices, panel, list, size_of(p.input.dtype));
  });
}

}  // namespace

Algorithm<GatherProblem> slices() {
  return {"slices", &refuse, [](const GatherProblem& p) { return 1e-6 + threaded(panels::seconds(job_of(p))); }, &run};
}

}  // namespace cliffless::gathering
#endif
