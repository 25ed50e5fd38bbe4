#include "engines/map/chain.h"

#include "core/parallel.h"
#include "engines/move/stage.h"
#include "simd/machine.h"

namespace cliffless::map {

void run(const Chain& chain) {
  constexpr int64_t kTile = 4096;
  constexpr DType kFloat = DType::kFloat32;
  const auto& in = chain.inputs;
  const Tiles tiles({&chain.output, &in[0], &in[1], &in[2], &in[3], &in[4]}, kTile);
  const int64_t elements = chain.output.elements(), links = std::ssize(chain.links);
  const int64_t most = round_up(std::min(elements, kTile), 16);
  const double seconds =
      2 * memory_seconds(bytes_of(chain.output)) + real(elements) * chain.cycles * kCycle;
  parallel(tiles.count(), workers_for(seconds), [&](Tasks& tasks) {
    Stage result(kFloat, most);
    std::array<Stage, Chain::kMostInputs> stages{
        {{kFloat, most}, {kFloat, most}, {kFloat, most}, {kFloat, most}, {kFloat, most}}};
    const Workspace<float> between((links - 1) * most);
    std::array<const void*, Chain::kMostInputs + Chain::kMostLinks> values{};
    for (int64_t task = 0; tasks.next(task);) {
      const Tiles::Tile tile = tiles[task];
      const View output = tile.of(0);
      for (int i = 0; i < Chain::kMostInputs && in[i].present(); ++i)
        values[i] = stages[i].fetch(tile.of(i + 1));
      for (int64_t i = 0; i < links; ++i) {
        const auto& [kernel, parameters, operands] = chain.links[i];
        void* const to = i + 1 < links ? &between[i * most] : result.target(output);
        kernel(to, {values[operands[0]], values[operands[1]], values[operands[2]]}, parameters,
               tile.elements());
        values[Chain::kMostInputs + i] = to;
      }
      result.put(output);
    }
  });
}

}  // namespace cliffless::map
