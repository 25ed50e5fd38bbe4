#include <algorithm>
#include <utility>

#include "core/integer.h"
#include "graph/passes.h"
#include "graph/uses.h"

namespace cliffless::graph {
namespace {

// One value for each channel, if that is all that `images` holds.
std::optional<Ref> as_channels(const Ref& images) {
  for (const int dim : {0, 2, 3}) {
    if (images.size[dim] > 1 && images.stride[dim] != 0) return std::nullopt;
  }
  return Ref{images.buffer, images.dtype, images.offset, {images.size[1]}, {images.stride[1]}};
}

// A layer takes on the function that follows it. The parts of an epilogue have a fixed order.
class Absorption {
 public:
  // Nodes that must run before the layer go to `before`.
  Absorption(Graph& graph, Node& layer, std::vector<Node>& before)
      : graph_(graph),
        layer_(*layer.as<Layer>()),
        slots_(layer.inputs),
        before_(before),
        channels_(layer.outputs[0].size[1]) {}

  bool unary(const Link& link) {
    const std::string_view name = link.function->name;
    if (slots_[Layer::kAddend].present()) return false;
    if (name == "clamp" && !has_activation()) {
      layer_.low = static_cast<float>(link.parameters[0]);
      layer_.high = static_cast<float>(link.parameters[1]);
    } else {
      layer_.functions.push_back(link);
    }
    return true;
  }

  // `other` has the shape of the layer's output.
  bool binary(const Link& link, const Ref& other) {
    const std::string_view name = link.function->name;
    const bool adds = name == "add" && link.parameters[0] == 1;
    if (slots_[Layer::kAddend].present()) return false;
    const bool is_linear = !has_activation() && !slots_[Layer::kResidual].present();
    const std::optional<Ref> vector = is_linear ? as_channels(other) : std::nullopt;
    // With a single pixel, a residual looks like a shift. It would cost a node of its own.
    const bool is_residual = adds && !other.repeats() && slots_[Layer::kShift].present();
    if (vector && name == "mul") {
      if (slots_[Layer::kShift].present()) combine(Layer::kShift, link, *vector);
      combine(Layer::kScale, link, *vector);
    } else if (vector && adds && !is_residual) {
      combine(Layer::kShift, link, *vector);
    } else if (adds && !other.repeats()) {
      slots_[is_linear ? Layer::kResidual : Layer::kAddend] = other;
    } else {
      return false;
    }
    return true;
  }

 private:
  bool has_activation() const {
    return layer_.low > -INFINITY || layer_.high < INFINITY || !layer_.functions.empty();
  }

  void combine(Layer::Slot slot, const Link& link, const Ref& vector) {
    Ref& present = slots_[slot];
    if (!present.present()) {
      present = vector;
      return;
    }
    const Ref result = graph_.add_buffer({channels_});
    before_.push_back(apply(link.function->name, {present, vector}, result, link.parameters));
    present = result;
  }

  Graph& graph_;
  Layer& layer_;
  std::vector<Ref>& slots_;
  std::vector<Node>& before_;
  const int64_t channels_;
};

// Puts the layer that writes input `slot` of a chain in the chain's place, if it can do its work.
bool absorb(Graph& graph, const Uses& uses, Node& chain, int slot, std::vector<Node>& before) {
  const Ref& read = chain.inputs[slot];
  const int writer = uses.private_writer(read);
  if (writer < 0 || graph.nodes[writer].as<Layer>() == nullptr || uses.reads(read).size() > 1)
    return false;
  Node& layer = graph.nodes[writer];
  const Link& link = chain.as<Chain>()->links[0];
  const auto as_layer_sees = [&](const Ref& ref) { return remap(layer.outputs[0], read, ref); };
  const std::optional<Ref> output = as_layer_sees(chain.outputs[0]);
  if (!output || !graph.may_move(layer)) return false;

  Absorption absorption(graph, layer, before);
  if (chain.inputs.size() == 1) {
    if (!absorption.unary(link)) return false;
  } else {
    const std::optional<Ref> other = as_layer_sees(chain.inputs[1 - slot]);
    if (!other || !absorption.binary(link, *other)) return false;
  }
  layer.outputs[0] = *output;
  chain = std::exchange(layer, {});
  return true;
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  Uses uses(graph);
  // New nodes wait at the end, where their reads count, until they can go before their layers.
  const int count = static_cast<int>(graph.nodes.size());
  std::vector<Range> earlier(count);
  for (int i = 0; i < count; ++i) {
    Node& node = graph.nodes[i];
    std::vector<Node> before;
    if (node.as<Chain>() == nullptr || node.as<Chain>()->links.size() > 1 || node.inputs.size() > 2)
      continue;
    // The later of two layers finds its input in cache.
    const int last = static_cast<int>(node.inputs.size()) - 1;
    const int first =
        uses.private_writer(node.inputs[last]) > uses.private_writer(node.inputs[0]) ? last : 0;
    if (!absorb(graph, uses, node, first, before) &&
        (last == 0 || !absorb(graph, uses, node, last - first, before)))
      continue;
    uses.note(i);
    earlier[i] = {std::ssize(graph.nodes), std::ssize(before)};
    for (Node& added : before) {
      graph.nodes.push_back(std::move(added));
      uses.note(static_cast<int>(graph.nodes.size()) - 1);
    }
  }
  std::vector<Node> nodes;
  for (int i = 0; i < count; ++i) {
    std::ranges::move(std::span(graph.nodes).subspan(earlier[i].first, earlier[i].count),
                      std::back_inserter(nodes));
    nodes.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace cliffless::graph
