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

int Uses::private_writer(const Ref& ref) const {
  const Buffer& buffer = graph_.buffer_of(ref);
  if (buffer.escapes || buffer.is_mutated || !graph_.covers(ref)) return -1;
  const std::vector<Use> writes = find(ref, &Node::outputs);
  if (writes.size() != 1) return -1;
  return graph_.covers(graph_.nodes[writes[0].node].outputs[writes[0].slot]) ? writes[0].node : -1;
}

}  // namespace cliffless::graph
