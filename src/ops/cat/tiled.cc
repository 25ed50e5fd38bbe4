// Pieces that interleave meet in a stage, one to a row, and are woven into the output from there.
// Any others are copied one by one.
#include "core/parallel.h"
#include "ops/cat/problem.h"
#include "ops/elementwise/problem.h"
#include "simd/machine.h"
#include "simd/tiling.h"

namespace cliffless::joining {
namespace {

constexpr int64_t kStageBytes = 16 << 10;

double core_seconds(const CatProblem& p) {
  return memory_seconds(2 * bytes_of(p.output)) + 0.4 * real(p.output.elements()) * kCycle +
         0.3e-6 * real(std::ssize(p.pieces));
}

void weave(const CatProblem& p) {
  const int64_t width = p.output.size[p.dim], points = p.output.elements() / width;
  // With the output's order of dimensions, each piece's rows are walked as the output's points are.
  std::array<int, kMaxRank> order{0, 1, 2, 3, 4, 5};
  std::stable_sort(order.begin(), order.begin() + p.output.rank,
                   [&](int a, int b) { return p.output.stride[a] > p.output.stride[b]; });
  std::vector<View> rows;
  for (const View& piece : p.pieces) {
    for (int64_t i = 0; i < piece.size[p.dim]; ++i) {
      const View row = piece.sliced(p.dim, i, 1);
      View ordered = row;
      for (int dim = 0; dim < row.rank; ++dim)
        ordered.size[dim] = row.size[order[dim]], ordered.stride[dim] = row.stride[order[dim]];
      rows.push_back(merged(ordered));
    }
  }
  const DType dtype = p.output.dtype;
  const Split split = Split::even(points, kStageBytes / size_of(dtype) / width, 64);
  parallel(split.pieces(), workers_for(core_seconds(p)), [&](Tasks& tasks) {
    const Workspace<char> memory(width * split.step * size_of(dtype));
    for (int64_t task = 0; tasks.next(task);) {
      const Range range = split[task];
      const View stage{memory.data(), dtype, 2, {range.count, width}, {1, split.step}};
      for (int64_t i = 0; i < width; ++i)
        copy_flat(stage.sliced(1, i, 1).data, dtype, rows[i], range);
      copy(contiguous_like(stage, p.output.shifted(range.first * width).data, dtype), stage);
    }
  });
}

void run(const CatProblem& p) {
  if (interleaves(p)) return weave(p);
  int64_t first = 0;
  for (const View& piece : p.pieces) {
    const View part = p.output.sliced(p.dim, first, piece.size[p.dim]);
    elementwise::tiled().run({.common = piece.dtype, .a = piece, .output = part});
    first += piece.size[p.dim];
  }
}

}  // namespace

Algorithm<CatProblem> tiled() {
  return {"tiled",
          [](const CatProblem& p) -> Refusal {
            const LoopNest<1> nest({&p.output});
            return nest.depth == 1 && nest.loops[0].stride[0] == 1 ? nullptr
                                                                   : "the output has gaps";
          },
          [](const CatProblem& p) { return 1e-6 + threaded(core_seconds(p)); }, &run};
}

}  // namespace cliffless::joining
