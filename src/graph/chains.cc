#include <algorithm>

#include "engines/map/chain.h"
#include "graph/passes.h"
#include "graph/uses.h"

namespace cliffless::graph {
namespace {

// `second`, with `first` computed in it in place of its input `read`.
std::optional<Node> joined(const Node& first, const Node& second, const Ref& read) {
  Node both{Chain(), {}, second.outputs};
  std::vector<Link>& links = both.as<Chain>()->links;
  const auto number_of = [&](const Ref& ref) {
    const auto found = std::ranges::find(both.inputs, ref);
    const auto number = static_cast<int>(found - both.inputs.begin());
    if (found == both.inputs.end()) both.inputs.push_back(ref);
    return number;
  };
  for (Link link : first.as<Chain>()->links) {
    for (int& operand : link.operands) {
      if (operand < 0) continue;
      const std::optional<Ref> input = remap(read, first.outputs[0], first.inputs[operand]);
      if (!input) return std::nullopt;
      operand = number_of(*input);
    }
    links.push_back(link);
  }
  const int earlier = static_cast<int>(links.size());
  for (Link link : second.as<Chain>()->links) {
    for (int& operand : link.operands) {
      if (operand < 0) {
        operand -= earlier;
      } else if (const Ref& input = second.inputs[operand]; input.buffer != read.buffer) {
        operand = number_of(input);
      } else if (input.lies_like(read)) {
        operand = ~(earlier - 1);
      } else {
        return std::nullopt;
      }
    }
    links.push_back(link);
  }
  if (both.inputs.size() > map::Chain::kMostInputs || links.size() > map::Chain::kMostLinks)
    return std::nullopt;
  return both;
}

bool join_an_input(Graph& graph, Uses& uses, int reader) {
  Node& node = graph.nodes[reader];
  for (const Ref& read : node.inputs) {
    const int writer = uses.private_writer(read);
    if (writer < 0 || graph.nodes[writer].as<Chain>() == nullptr ||
        !graph.may_move(graph.nodes[writer]) ||
        graph.buffer_of(read).is_constant != graph.buffer_of(node.outputs[0]).is_constant ||
        std::ranges::any_of(uses.reads(read), [&](Uses::Use use) { return use.node != reader; }))
      continue;
    if (std::optional<Node> both = joined(graph.nodes[writer], node, read)) {
      node = std::move(*both);
      graph.nodes[writer] = {};
      uses.note(reader);
      return true;
    }
  }
  return false;
}

}  // namespace

void fuse_chains(Graph& graph) {
  Uses uses(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    while (graph.nodes[i].as<Chain>() != nullptr && join_an_input(graph, uses, i)) continue;
  }
}

}  // namespace cliffless::graph
