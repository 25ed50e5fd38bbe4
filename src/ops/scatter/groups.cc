#include "ops/scatter/groups.h"

#include <utility>

#include "core/element.h"
#include "engines/move/indices.h"

namespace cliffless::scattering {

Groups::Groups(const ScatterProblem& p) {
  const int64_t size = p.output.size[p.dim], total = p.indices.size[p.dim];
  const SliceList list(p.indices, p.dim, size, p.from_end);
  targets = Workspace<int32_t>(std::min(size, total));
  starts = Workspace<int32_t>(std::min(size, total) + 1);
  sources = Workspace<int32_t>(total + kAhead);
  int32_t kept = 0;
  const auto open = [&](int64_t target, int32_t start) {
    targets[count] = static_cast<int32_t>(target);
    starts[count++] = start;
  };
  if (size <= 16 * total) {
    const Workspace<int32_t> next(size);
    std::fill_n(next.data(), size, 0);
    for (int64_t j = 0; j < total; ++j) ++next[list[j]];
    for (int64_t i = 0; i < size; ++i) {
      if (next[i] == 0 || i == p.skipped) continue;
      open(i, kept);
      const int32_t members = std::exchange(next[i], kept);
      kept += members;
    }
    for (int32_t j = 0; j < total; ++j) {
      if (list[j] != p.skipped) sources[next[list[j]]++] = j;
    }
  } else {
    const Workspace<int64_t> keys(total);
    for (int64_t j = 0; j < total; ++j) keys[j] = list[j] << 32 | j;
    std::sort(keys.data(), keys.data() + total);
    for (int64_t k = 0; k < total; ++k) {
      if (keys[k] >> 32 == p.skipped) continue;
      if (count == 0 || targets[count - 1] != keys[k] >> 32) open(keys[k] >> 32, kept);
      sources[kept++] = static_cast<int32_t>(keys[k]);
    }
  }
  starts[count] = kept;
  std::fill_n(&sources[kept], kAhead, 0);
  if (p.weights.present()) {
    weights = Workspace<double>(kept);
    for (int64_t k = 0; k < kept; ++k) weights[k] = p.alpha * read_or(p.weights, sources[k], 1);
  }
  if (p.picks.present()) {
    const SliceList picks(p.picks, 0, p.source.size[p.dim], /*from_end=*/false);
    for (int64_t k = 0; k < kept; ++k) sources[k] = static_cast<int32_t>(picks[sources[k]]);
  }
}

}  // namespace cliffless::scattering
