#include "graph/program.h"

#include <algorithm>

#include "graph/passes.h"

namespace cliffless::graph {

Program::Program(Graph graph, PreparedFor prepared_for)
    : graph_(std::move(graph)),
      constant_nodes_(optimize(graph_)),
      memory_(graph_, constant_nodes_) {
  const auto is_constant = [&](const Ref& ref) { return graph_.buffer_of(ref).is_constant; };
  for (const Node& node : graph_.nodes) {
    const bool prepares =
        node.as<Layer>() != nullptr && steps_.size() >= constant_nodes_ &&
        std::all_of(node.inputs.begin() + Layer::kWeights, node.inputs.end(), is_constant);
    steps_.push_back(make_step(node, prepares ? prepared_for(graph_, node) : nullptr));
  }
}

void Program::run(Host& host, char* arena) const {
  for (size_t buffer = 0; buffer < memory_.places.size(); ++buffer) {
    if (memory_.places[buffer] >= 0) host.bases[buffer] = arena + memory_.places[buffer];
  }
  run_nodes(host, constant_nodes_, steps_.size());
}

void Program::run_nodes(Host& host, size_t first, size_t end) const {
  for (size_t i = first; i < end; ++i) {
    for (const int buffer : memory_.allocated[i]) host.allocate(buffer);
    if (steps_[i] == nullptr) {
      host.call(graph_.nodes[i]);
    } else {
      host.show(graph_.nodes[i], [&] { steps_[i]->run(host); });
    }
    for (const int buffer : memory_.released[i]) host.release(buffer);
  }
}

std::string Program::summary() const {
  const auto count = [&]<class Kind>(const char* label, Kind) {
    return label + std::to_string(std::ranges::count_if(
                       std::span(graph_.nodes).subspan(constant_nodes_),
                       [](const Node& node) { return node.as<Kind>() != nullptr; }));
  };
  return count("layers=", Layer()) + count(" chains=", Chain()) + count(" copies=", Copy()) +
         count(" other_ops=", HostOp()) + " arena_bytes=" + std::to_string(memory_.arena_bytes);
}

}  // namespace cliffless::graph
