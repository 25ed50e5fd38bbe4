#include <algorithm>

#include "graph/passes.h"
#include "graph/uses.h"

namespace cliffless::graph {
namespace {

// Has all readers of `from` but one read `to`, or else changes nothing.
bool redirect_readers(Graph& graph, Uses& uses, const Ref& from, const Ref& to, int but) {
  std::vector<std::pair<Uses::Use, Ref>> changes;
  for (const Uses::Use use : uses.reads(from)) {
    if (use.node == but) continue;
    const Node& reader = graph.nodes[use.node];
    const std::optional<Ref> moved = remap(reader.inputs[use.slot], from, to);
    if (!moved || !accepts(reader, use.slot, *moved)) return false;
    changes.emplace_back(use, *moved);
  }
  for (const auto& [use, moved] : changes) {
    graph.nodes[use.node].inputs[use.slot] = moved;
    uses.note(use.node);
  }
  return true;
}

bool read_the_source(Graph& graph, Uses& uses, int copy, const Ref& source, const Ref& target) {
  return uses.private_writer(target) == copy && redirect_readers(graph, uses, target, source, copy);
}

bool write_the_target(Graph& graph, Uses& uses, int copy, const Ref& source, const Ref& target) {
  if (!uses.is_private(source)) return false;
  std::vector<std::pair<int, Ref>> changes;
  for (const Uses::Use use : uses.writes(source)) {
    const Node& writer = graph.nodes[use.node];
    const std::optional<Ref> moved = remap(writer.outputs[use.slot], source, target);
    if (!moved || writer.as<HostOp>() != nullptr ||
        (writer.as<Layer>() != nullptr && !is_rows(*moved)))
      return false;
    changes.emplace_back(use.node, *moved);
  }
  if (!redirect_readers(graph, uses, source, target, copy)) return false;
  for (const auto& [writer, moved] : changes) {
    graph.nodes[writer].outputs[0] = moved;
    uses.note(writer);
  }
  return true;
}

}  // namespace

void nest_concatenations(Graph& graph) {
  std::vector<Node> earlier;  // as they were, the latest last
  for (Node& node : graph.nodes) {
    if (node.as<Concat>() == nullptr || !graph.may_move(node)) continue;
    const auto start = std::find_if(earlier.rbegin(), earlier.rend(), [&](const Node& other) {
      return other.as<Concat>()->dim == node.as<Concat>()->dim &&
             other.inputs.size() < node.inputs.size() &&
             std::equal(other.inputs.begin(), other.inputs.end(), node.inputs.begin());
    });
    Node whole = node;
    if (start != earlier.rend()) {
      node.inputs.erase(node.inputs.begin(), node.inputs.begin() + std::ssize(start->inputs));
      node.inputs.insert(node.inputs.begin(), start->outputs[0]);
    }
    earlier.push_back(std::move(whole));
  }
}

void elide_copies(Graph& graph) {
  Uses uses(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    Node& node = graph.nodes[i];
    if (node.as<Copy>() == nullptr || !graph.may_move(node)) continue;
    const Ref &source = node.inputs[0], &target = node.outputs[0];
    // A copy of a constant costs nothing in a run.
    if (source.dtype != target.dtype || graph.buffer_of(source).is_constant) continue;
    if (read_the_source(graph, uses, i, source, target) ||
        write_the_target(graph, uses, i, source, target))
      node = {};
  }
}

}  // namespace cliffless::graph
