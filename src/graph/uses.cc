#include "graph/uses.h"

#include <algorithm>

namespace cliffless::graph {

Uses::Uses(const Graph& graph) : graph_(graph) {
  for (int node = 0; node < std::ssize(graph.nodes); ++node) note(node);
}

void Uses::note(int node) {
  nodes_.resize(graph_.buffers.size());
  for (const auto* refs : {&graph_.nodes[node].inputs, &graph_.nodes[node].outputs}) {
    for (const Ref& ref : *refs) {
      if (ref.present() && std::ranges::count(nodes_[ref.buffer], node) == 0)
        nodes_[ref.buffer].push_back(node);
    }
  }
}

std::vector<Uses::Use> Uses::find(const Ref& ref, std::vector<Ref> Node::*list) const {
  std::vector<Use> uses;
  for (const int node : nodes_[ref.buffer]) {
    const std::vector<Ref>& refs = graph_.nodes[node].*list;
    for (int slot = 0; slot < std::ssize(refs); ++slot) {
      if (refs[slot].buffer == ref.buffer) uses.push_back({node, slot});
    }
  }
  return uses;
}

bool Uses::is_private(const Ref& ref) const {
  const Buffer& buffer = graph_.buffer_of(ref);
  return !buffer.escapes && !buffer.is_mutated && graph_.covers(ref);
}

int Uses::private_writer(const Ref& ref) const {
  const std::vector<Use> all = is_private(ref) ? writes(ref) : std::vector<Use>();
  if (all.size() != 1) return -1;
  return graph_.covers(graph_.nodes[all[0].node].outputs[all[0].slot]) ? all[0].node : -1;
}

}  // namespace cliffless::graph
