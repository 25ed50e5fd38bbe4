// Pieces that interleave meet in a stage, one to a row, and are woven into the output from there.
// Any others are copied one by one.
#include "core/parallel.h"
#include "engines/move/copy.h"
#include "engines/move/stage.h"
#include "ops/cat/problem.h"
#include "simd/machine.h"

namespace cliffless::joining {
namespace {

constexpr int64_t kStageBytes = 16 << 10;

double core_seconds(const CatProblem& p) {
  double seconds = memory_seconds(2 * bytes_of(p.output)) + 0.3e-6 * real(std::ssize(p.pieces));
  const bool woven = interleaves(p);
  // Narrow stages are woven in registers. Wider ones are transposed, and 8-byte values one by one.
  if (woven) {
    const double cycles = p.output.size[p.dim] <= 4 ? 0.4 : size_of(p.output.dtype) == 8 ? 3 : 1;
    seconds += real(p.output.elements()) * cycles * kCycle;
  }
  int64_t first = 0;
  for (const View& piece : p.pieces) {
    const int64_t width = piece.size[p.dim];
    const View row = merged(piece.sliced(p.dim, 0, 1));
    seconds += woven ? real(piece.elements()) * (row.stride[row.rank - 1] == 1 ? 0.1 : 2) * kCycle
                     : copy_seconds(p.output.sliced(p.dim, first, width), piece);
    first += width;
  }
  return seconds;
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
    convert(part, piece,
            workers_for(memory_seconds(2 * bytes_of(part)) + copy_seconds(part, piece)));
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
