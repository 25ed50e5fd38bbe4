// When each buffer lives, and where in the arena.
#pragma once

#include "graph/graph.h"

namespace cliffless::graph {

struct MemoryPlan {
  // The first `constant_nodes` run once. What they leave for the others is never released.
  MemoryPlan(const Graph& graph, size_t constant_nodes);

  int64_t arena_bytes = 0;
  std::vector<int64_t> places;  // of each buffer in the arena, in bytes; -1 if it lies elsewhere
  // For each node, the other buffers that are allocated before it, and released after it.
  std::vector<std::vector<int>> allocated, released;
};

}  // namespace cliffless::graph
