#include "graph/passes.h"

#include <algorithm>

namespace cliffless::graph {
namespace {

// A constant that is larger than its sources is kept only up to this size.
constexpr int64_t kMostGrownBytes = 4 << 20;

bool computes_constants(const Graph& graph, const Node& node) {
  if (!graph.may_move(node)) return false;
  int64_t room = kMostGrownBytes;
  for (const Ref& ref : node.inputs) {
    if (!ref.present()) continue;
    if (!graph.buffer_of(ref).is_constant) return false;
    if (ref.is_dense()) room += ref.elements() * size_of(ref.dtype);
  }
  return std::ranges::all_of(node.outputs, [&](const Ref& ref) {
    return !ref.present() || (!graph.buffer_of(ref).escapes && graph.buffer_of(ref).bytes <= room);
  });
}

}  // namespace

void drop_dead_nodes(Graph& graph) {
  std::vector<bool> is_read(graph.buffers.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool is_needed =
        node->has_effects() || std::ranges::any_of(node->outputs, [&](const Ref& ref) {
          return ref.present() && (is_read[ref.buffer] || graph.buffer_of(ref).escapes);
        });
    if (!is_needed) *node = {};
    for (const Ref& ref : node->inputs) {
      if (ref.present()) is_read[ref.buffer] = true;
    }
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.kind.index() == 0; });
}

size_t hoist_constants(Graph& graph) {
  // A buffer that several nodes fill is constant only if all of its parts are.
  std::vector<int> writers(graph.buffers.size());
  for (const Node& node : graph.nodes) {
    for (const Ref& ref : node.outputs) {
      if (ref.present()) ++writers[ref.buffer];
    }
  }
  for (const Node& node : graph.nodes) {
    if (!computes_constants(graph, node)) continue;
    for (const Ref& ref : node.outputs) {
      if (ref.present() && --writers[ref.buffer] == 0) graph.buffer_of(ref).is_constant = true;
    }
  }
  const auto rest = std::ranges::stable_partition(graph.nodes, [&](const Node& node) {
    return std::ranges::any_of(node.outputs, [&](const Ref& ref) {
      return ref.present() && graph.buffer_of(ref).is_constant;
    });
  });
  return graph.nodes.size() - rest.size();
}

size_t optimize(Graph& graph) {
  drop_dead_nodes(graph);
  fuse_epilogues(graph);
  hoist_constants(graph);
  merge_layers(graph);
  hoist_constants(graph);
  nest_concatenations(graph);
  fuse_chains(graph);
  choose_layouts(graph);
  hoist_constants(graph);
  elide_copies(graph);
  drop_dead_nodes(graph);
  return hoist_constants(graph);
}

}  // namespace cliffless::graph
