#include "core/layout.h"
#include "gpu/queue.h"
#include "ops/mask/problem.h"
#include "simd/machine.h"

namespace cliffless::masking {
namespace {

using namespace gpu;

constexpr int64_t kTile = 16 * kGroup;

void run(Queue& queue, const NonzeroProblem& p) {
  const int64_t bytes = size_of(p.input.dtype), count = p.input.elements();
  const Program program("nonzero", DType::kInt64, {{"BYTES", bytes}});
  const uint64_t significant = ~uint64_t{0} >> (64 - 8 * bytes + (is_float(p.input.dtype) ? 1 : 0));
  const int64_t tiles = ceil_div(count, kTile);
  const View bitmap = queue.scratch(DType::kInt16, tiles * kGroup);
  const View starts = queue.scratch(DType::kInt32, 1 + tiles);
  queue.launch(
      program, "count_tiles", tiles * kGroup,
      {in(merged(p.input)), integer(count), significant, out_vector(bitmap), out_vector(starts)});
  queue.launch(program, "scan_tiles", kGroup, {out_vector(starts), integer(tiles)});
  // Stock's result has that layout on MPS alone.
  const bool row_major = queue.dialect() == Dialect::kMetal;
  const View result = allocate_result(p, queue.read_count(starts), row_major);
  if (result.size[0] == 0) return;
  queue.launch(program, "write_tiles", tiles * kGroup,
               {in_vector(bitmap), in_vector(starts), layout_of(p.input), out(result)});
}

}  // namespace

gpu::Method<NonzeroProblem> nonzero_on_gpu() {
  return {
      [](const NonzeroProblem& p, Features /*has*/) { return refuse_large({&p.input}); },
      [](const NonzeroProblem& p) { return Method<NonzeroProblem>::Cost{2 * bytes_of(p.input)}; },
      &run};
}

}  // namespace cliffless::masking
