#include <algorithm>
#include <utility>

#include "graph/passes.h"

namespace cliffless::graph {
namespace {

bool may_merge(const Graph& graph, const Node& node) {
  if (node.as<Layer>() == nullptr || node.as<Layer>()->groups > 1 || !graph.may_move(node))
    return false;
  const std::vector<Ref>& in = node.inputs;
  const auto is_fixed = [&](const Ref& ref) {
    return !ref.present() || graph.buffer_of(ref).is_constant;
  };
  return in[Layer::kWeights].size[2] * in[Layer::kWeights].size[3] == 1 &&
         !in[Layer::kResidual].present() && !in[Layer::kAddend].present() &&
         !graph.buffer_of(node.outputs[0]).escapes && !is_fixed(in[Layer::kInput]) &&
         std::all_of(in.begin() + 1, in.end(), is_fixed);
}

bool are_parallel(const Node& a, const Node& b) {
  return a.inputs[Layer::kInput] == b.inputs[Layer::kInput] && *a.as<Layer>() == *b.as<Layer>() &&
         a.inputs[Layer::kScale].present() == b.inputs[Layer::kScale].present() &&
         a.inputs[Layer::kShift].present() == b.inputs[Layer::kShift].present();
}

// One layer, and a copy out of it for each of the old outputs. elide_copies() removes those.
void add_merged(Graph& graph, const std::vector<Node>& layers, std::vector<Node>& nodes) {
  Node merged = layers[0];
  Sizes size = merged.outputs[0].size;
  for (size_t i = 1; i < layers.size(); ++i) {
    size[1] += layers[i].outputs[0].size[1];
    merged.inputs.push_back(layers[i].inputs[Layer::kWeights]);
  }
  for (const Layer::Slot slot : {Layer::kScale, Layer::kShift}) {
    if (!merged.inputs[slot].present()) continue;
    merged.inputs[slot] = graph.add_buffer({size[1]});
    Node& concat = nodes.emplace_back(Node{Concat{0}, {}, {merged.inputs[slot]}});
    for (const Node& layer : layers) concat.inputs.push_back(layer.inputs[slot]);
  }
  const Ref all = merged.outputs[0] = graph.add_buffer(size, channels_last_strides(size));
  nodes.push_back(std::move(merged));
  int64_t first = 0;
  for (const Node& layer : layers) {
    const int64_t count = layer.outputs[0].size[1];
    nodes.push_back({Copy{.splits = true}, {all.sliced(1, first, count)}, layer.outputs});
    first += count;
  }
}

}  // namespace

void merge_layers(Graph& graph) {
  std::vector<std::vector<Node*>> readers(graph.buffers.size());
  for (Node& node : graph.nodes) {
    if (may_merge(graph, node)) readers[node.inputs[Layer::kInput].buffer].push_back(&node);
  }
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    const bool is_candidate = may_merge(graph, node);
    std::vector<Node> layers{std::exchange(node, {})};
    if (is_candidate) {
      for (Node* other : readers[layers[0].inputs[Layer::kInput].buffer]) {
        if (other->as<Layer>() != nullptr && are_parallel(layers[0], *other))
          layers.push_back(std::exchange(*other, {}));
      }
    }
    layers.size() > 1 ? add_merged(graph, layers, nodes) : nodes.push_back(std::move(layers[0]));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace cliffless::graph
