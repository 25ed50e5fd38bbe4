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
  const int number = uses.private_writer(source);
  if (number < 0 || graph.nodes[number].as<HostOp>() != nullptr) return false;
  Node& writer = graph.nodes[number];
  const std::optional<Ref> moved = remap(writer.outputs[0], source, target);
  if (!moved || (writer.as<Layer>() != nullptr && !is_rows(*moved)) ||
      !redirect_readers(graph, uses, source, target, copy))
    return false;
  writer.outputs[0] = *moved;
  uses.note(number);
  return true;
}

}  // namespace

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
