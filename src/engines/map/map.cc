#include "engines/map/map.h"

#include "core/parallel.h"
#include "engines/move/stage.h"
#include "simd/machine.h"

namespace cliffless::map {

double seconds(const Job& job) {
  const View& output = job.output.view;
  double total = memory_seconds(bytes_of(output)) + real(output.elements()) * job.cycles * kCycle;
  for (const auto& [view, dtype] : job.operands) total += staging_seconds(output, view, dtype);
  return total;
}

void run(const Job& job) {
  constexpr int64_t kTileBytes = 16 << 10;
  const auto& in = job.operands;
  const int64_t most = kTileBytes / size_of(in[0].dtype);
  const Tiles tiles({&job.output.view, &in[0].view, &in[1].view, &in[2].view}, most);
  parallel(tiles.count(), workers_for(seconds(job)), [&](Tasks& tasks) {
    Stage result(job.output.dtype, most);
    Stage a(in[0].dtype, most), b(in[1].dtype, most), c(in[2].dtype, most);
    for (int64_t task = 0; tasks.next(task);) {
      const Tiles::Tile tile = tiles[task];
      const View output = tile.of(0);
      job.kernel(result.target(output),
                 {a.fetch(tile.of(1)), b.fetch(tile.of(2)), c.fetch(tile.of(3))}, job.parameters,
                 tile.elements());
      result.put(output);
    }
  });
}

}  // namespace cliffless::map
