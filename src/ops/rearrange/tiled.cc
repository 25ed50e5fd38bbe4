// Writes the output a tile at a time, so that thin pieces find their cache lines at hand.
#include <cstring>
#include <numeric>

#include "core/layout.h"
#include "core/parallel.h"
#include "engines/move/stage.h"
#include "ops/rearrange/problem.h"
#include "simd/machine.h"

namespace cliffless::rearranging {
namespace {

// A tile takes whole cache lines of the input, and then grows in the order of the output's memory.
Tiling tiling_of(const RearrangeProblem& p) {
  const View& output = p.output;
  const View& values = std::ranges::max_element(p.pieces, {}, [](const auto& piece) {
                         return piece.values.elements();
                       })->values;
  Tiling tiling{output.rank, output.size};
  tiling.tile.fill(1);
  int64_t room = (64 << 10) / size_of(output.dtype);
  const auto grow = [&](const View& view, int64_t until_stride, int64_t most) {
    std::array<int, kMaxRank> order{};
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.begin() + view.rank, [&](int a, int b) {
      return std::abs(view.stride[a]) < std::abs(view.stride[b]);
    });
    for (int i = 0; i < view.rank && std::abs(view.stride[order[i]]) < until_stride; ++i) {
      int64_t& size = tiling.tile[order[i]];
      room *= size;
      size = std::max(
          size, Split::even(output.size[order[i]], std::min(room, most), room >= 32 ? 16 : 1).step);
      room = std::max<int64_t>(room / size, 1);
    }
  };
  grow(values, 16, 32);
  grow(output, INT64_MAX, INT64_MAX);
  return tiling;
}

void copy_part(const View& output, const RearrangeProblem::Piece& piece, const Box& tile,
               Scratch& scratch) {
  View to = output, from = piece.values;
  for (int dim = 0; dim < output.rank; ++dim) {
    const int64_t first = std::max(tile[dim].first, piece.box[dim].first);
    const int64_t count = std::min(tile[dim].end(), piece.box[dim].end()) - first;
    if (count <= 0) return;
    to = to.sliced(dim, first, count);
    from = from.sliced(dim, first - piece.box[dim].first, count);
  }
  copy_tile(to, from, scratch);
}

void clear_triangle(const RearrangeProblem& p, const Box& tile) {
  const int last = p.output.rank - 1;
  const Range rows = tile[last - 1], columns = tile[last];
  const int64_t size = size_of(p.output.dtype), pitch = p.output.size[last];
  View matrices = p.output.sliced(last, 0, 1).sliced(last - 1, 0, 1);
  for (int dim = 0; dim < last - 1; ++dim)
    matrices = matrices.sliced(dim, tile[dim].first, tile[dim].count);
  const bool lower = p.function == RearrangeProblem::kLower;
  for (int64_t i = 0; i < matrices.elements(); ++i) {
    char* const matrix = matrices.as<char>() + offset_of(matrices, i) * size;
    for (int64_t row = rows.first; row < rows.end(); ++row) {
      const int64_t edge =
          std::clamp(row + p.diagonal + (lower ? 1 : 0), columns.first, columns.end());
      const int64_t first = lower ? edge : columns.first, end = lower ? columns.end() : edge;
      std::memset(matrix + (row * pitch + first) * size, 0, (end - first) * size);
    }
  }
}

double core_seconds(const RearrangeProblem& p) {
  double seconds = 0;
  for (const auto& piece : p.pieces) {
    View part = p.output;
    part.size = piece.values.size;
    seconds += copy_seconds(part, piece.values);
  }
  return std::max(seconds, memory_seconds(bytes_of(p.input) + bytes_of(p.output)));
}

void run(const RearrangeProblem& p) {
  const Tiling tiling = tiling_of(p);
  parallel_each(tiling.count(), workers_for(core_seconds(p)), [&](int64_t task) {
    const Box tile = tiling[task];
    Scratch scratch;
    for (const auto& piece : p.pieces) copy_part(p.output, piece, tile, scratch);
    if (p.is_triangle()) clear_triangle(p, tile);
  });
}

}  // namespace

Algorithm<RearrangeProblem> tiled() {
  return {"tiled", &accept_all<RearrangeProblem>,
          [](const RearrangeProblem& p) { return 1e-6 + threaded(core_seconds(p)); }, &run};
}

}  // namespace cliffless::rearranging
