// Walks the output's rows, where stock walks the gathered dimension and misses the cache at each
// step. All outputs that choose from one stretch of the input are done together.
#include "core/element.h"
#include "core/parallel.h"
#include "engines/move/indices.h"
#include "engines/move/stage.h"
#include "ops/gather/problem.h"
#include "simd/machine.h"
#include "simd/per_target.h"

CLIFFLESS_BEGIN_TARGET
namespace {

// Hardware gathers are no faster than these loads on AMD's cores, nor on Intel's with their
// patches.
template <class Word>
HWY_NOINLINE void look_up(Word* HWY_RESTRICT to, const Word* from, int64_t step,
                          const int64_t* indices, int64_t pitch, int64_t wrap, int64_t count) {
  if (wrap != 0) {
    for (int64_t i = 0; i < count; ++i)
      to[i] = from[i * step + (indices[i] + (indices[i] < 0 ? wrap : 0)) * pitch];
    return;
  }
  if (step == 0 && pitch == 1) {
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < count; ++i) to[i] = from[indices[i]];
    return;
  }
  _Pragma("GCC unroll 8") for (int64_t i = 0; i < count; ++i, from += step) {
    to[i] = from[indices[i] * pitch];
  }
}

}  // namespace

// `to` and `indices` are dense, with the shape of `origins`.
void gather_tile(const GatherProblem& p, void* to, const View& origins, const int64_t* indices) {
  const int64_t count = origins.elements(), length = origins.size[origins.rank - 1];
  const int64_t wrap =
      check_indices(indices, count, p.input.size[p.dim], p.from_end) ? p.input.size[p.dim] : 0;
  with_word(p.input.dtype, [&]<class Word>(Word) {
    for (int64_t i = 0; i < count; i += length) {
      look_up(static_cast<Word*>(to) + i, origins.as<Word>() + offset_of(origins, i),
              origins.stride[origins.rank - 1], indices + i, p.input.stride[p.dim], wrap, length);
    }
  });
}

CLIFFLESS_END_TARGET

#if HWY_ONCE
namespace cliffless {

namespace gathering {
namespace {

constexpr int64_t kTile = 2048;
// Up to this many outputs along the dimension share a task.
constexpr int64_t kMostTogether = 32;

double core_seconds(const GatherProblem& p) {
  const bool in_rows = fastest_dim(p.input) == p.dim && fastest_dim(p.output) == p.dim;
  return memory_seconds((name_slices(p.indices, p.dim) ? 0 : bytes_of(p.indices)) +
                        2 * bytes_of(p.output)) +
         real(p.output.elements()) * (in_rows ? 1 : 1.5) * kCycle;
}

void run(const GatherProblem& p) {
  const int64_t count = p.output.size[p.dim];
  const bool together = count <= kMostTogether && fastest_dim(p.output) != p.dim;
  const auto first = [&](const View& view) { return together ? view.sliced(p.dim, 0, 1) : view; };
  const View output = first(p.output), indices = first(p.indices), origins = first(origins_of(p));
  const Tiles tiles({&output, &indices, &origins}, kTile, 1);
  parallel(tiles.count(), workers_for(core_seconds(p)), [&](Tasks& tasks) {
    Stage result(p.output.dtype, kTile), chosen(DType::kInt64, kTile);
    for (int64_t task = 0; tasks.next(task);) {
      const Tiles::Tile tile = tiles[task];
      for (int64_t j = 0; j < (together ? count : 1); ++j) {
        const View part = tile.of(0).shifted(j * p.output.stride[p.dim]);
        const void* which = chosen.fetch(tile.of(1).shifted(j * p.indices.stride[p.dim]));
        CLIFFLESS_DISPATCH(gather_tile, p, result.target(part), tile.of(2),
                           static_cast<const int64_t*>(which));
        result.put(part);
      }
    }
  });
}

}  // namespace

Algorithm<GatherProblem> rows() {
  return {"rows", &accept_all<GatherProblem>,
          [](const GatherProblem& p) { return 1e-6 + threaded(core_seconds(p)); }, &run};
}

}  // namespace gathering
}  // namespace cliffless
#endif
