#include <algorithm>
#include <map>
#include <utility>

#include "graph/passes.h"
#include "ops/layer/problem.h"

namespace cliffless::graph {
namespace {

// An image with fewer channels, such as a photograph, is laid out while it is padded.
constexpr int64_t kFewChannels = 8;

bool has_dense_channels(const Ref& ref) {
  return ref.rank() == 4 && ref.size[1] > 1 && ref.stride[1] == 1;
}

bool takes_images(const Node& node) {
  return node.as<HostOp>() != nullptr && node.as<HostOp>()->takes == HostOp::Takes::kImages &&
         !node.has_effects();
}

// One sweep over the nodes. A buffer that is to lie otherwise moves to a new one. The old one is
// filled by a copy only if someone needs it.
class Relayout {
 public:
  explicit Relayout(Graph& graph) : graph_(graph) {}

  void run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      lead_ = {};
      for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
        if (node.inputs[slot].present()) node.inputs[slot] = input_for(node, slot);
      }
      const std::vector<Ref> recorded = node.outputs;
      for (Ref& output : node.outputs) {
        if (output.present()) move(node, output);
      }
      add(std::move(node));
      for (const Ref& output : recorded) {
        if (output.present() && is_pinned(output)) restore(output.buffer);
      }
    }
  }

 private:
  struct Move {
    Ref from, to;
    bool is_restored = false;
  };

  bool is_pinned(const Ref& ref) const {
    return graph_.buffer_of(ref).escapes || graph_.buffer_of(ref).is_mutated;
  }

  void restore(int buffer) {
    const auto found = moves_.find(buffer);
    if (found == moves_.end()) return;
    Move& move = found->second;
    if (!std::exchange(move.is_restored, true))
      graph_.nodes.push_back({Copy(), {move.to}, {move.from}});
    if (graph_.buffers[buffer].is_mutated) moves_.erase(found);
  }

  Ref input_for(const Node& node, int slot) {
    Ref ref = node.inputs[slot];
    const bool is_layer = node.as<Layer>() != nullptr;
    if (const auto found = moves_.find(ref.buffer); found != moves_.end()) {
      const std::optional<Ref> moved = remap(ref, found->second.from, found->second.to);
      if (moved && (is_layer || accepts(node, slot, *moved) ||
                    (takes_images(node) && has_dense_channels(*moved)))) {
        ref = *moved;
        if (!lead_.present() && !ref.repeats()) lead_ = ref;
      } else {
        restore(ref.buffer);
      }
    }
    return is_layer && !accepts(node, slot, ref) ? relaid(ref) : ref;
  }

  // A dense copy for a layer, which other layers may share.
  Ref relaid(const Ref& ref) {
    const auto found = std::ranges::find(copies_, ref, &Move::from);
    if (found != copies_.end()) return found->to;
    Ref copy =
        graph_.add_buffer(ref.size, ref.rank() == 4 ? channels_last_strides(ref.size) : Sizes());
    graph_.buffer_of(copy).is_constant = graph_.buffer_of(ref).is_constant;
    graph_.nodes.push_back({Copy(), {ref}, {copy}});
    if (!graph_.buffer_of(ref).is_mutated) copies_.push_back({ref, copy});
    return copy;
  }

  // The strides that an output should have, or none if the recorded ones will do.
  Sizes strides_for(const Node& node, const Ref& output) const {
    if (node.as<Layer>() != nullptr)
      return is_rows(output) ? Sizes() : channels_last_strides(output.size);
    if (!graph_.covers(output) || !output.is_viewable()) return {};
    if (node.as<HostOp>() != nullptr) {
      const bool follows = takes_images(node) && output.rank() == 4 && has_dense_channels(lead_);
      return follows ? channels_last_strides(output.size) : Sizes();
    }
    if (const Copy* copy = node.as<Copy>(); copy != nullptr && copy->splits)
      return channels_last_strides(output.size);
    // Any other copy is a change of layout that the program asked for.
    if (is_pinned(output) || node.as<Copy>() != nullptr) return {};
    return lead_.rank() == output.rank() ? strides_in_order_of(output.size, lead_.stride) : Sizes();
  }

  void move(const Node& node, Ref& output) {
    const Sizes strides = strides_for(node, output);
    if (strides.empty() || output.lies_like({.size = output.size, .stride = strides})) return;
    const Ref to = graph_.add_buffer(output.size, strides, output.dtype);
    graph_.buffer_of(to).home = std::exchange(graph_.buffer_of(output).home, Buffer::Home::kOurs);
    graph_.buffer_of(to).is_constant = graph_.buffer_of(output).is_constant;
    moves_[output.buffer] = {output, to};
    output = to;
  }

  void add(Node node) {
    if (node.as<Concat>() == nullptr) return graph_.nodes.push_back(std::move(node));
    const int dim = node.as<Concat>()->dim;
    int64_t first = 0;
    for (const Ref& part : node.inputs) {
      graph_.nodes.push_back(
          {Copy(), {part}, {node.outputs[0].sliced(dim, first, part.size[dim])}});
      first += part.size[dim];
    }
  }

  Graph& graph_;
  std::map<int, Move> moves_;
  std::vector<Move> copies_;
  Ref lead_;  // the input of the node at hand whose layout its outputs follow
};

}  // namespace

bool is_rows(const Ref& images) {
  return layers::rows_of(images.view(nullptr)).pitch >= images.size[1];
}

bool accepts(const Node& node, int slot, const Ref& ref) {
  if (const HostOp* op = node.as<HostOp>()) {
    const Ref& now = node.inputs[slot];
    if (op->has_effects) return false;
    if (ref.lies_like(now)) return true;
    if (takes_images(node) && ref.rank() == 4)
      return has_dense_channels(ref) && has_dense_channels(now);
    return ref.is_contiguous() || (op->takes == HostOp::Takes::kRows && ref.stride.back() == 1);
  }
  if (node.as<Layer>() == nullptr || slot >= Layer::kWeights) return true;
  if (slot == Layer::kScale || slot == Layer::kShift) return ref.is_contiguous();
  if (slot != Layer::kInput) return is_rows(ref);
  return ref.stride[1] == 1 || ref.size[1] == 1 ||
         (ref.size[1] < kFewChannels && node.as<Layer>()->groups == 1);
}

void choose_layouts(Graph& graph) { Relayout(graph).run(); }

}  // namespace cliffless::graph
