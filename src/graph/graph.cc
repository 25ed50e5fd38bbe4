#include "graph/graph.h"

#include <algorithm>

namespace cliffless::graph {

Ref Graph::add_buffer(const Sizes& size, Sizes stride, DType dtype) {
  Ref ref{static_cast<int>(buffers.size()), dtype, 0, size,
          stride.empty() ? contiguous_strides(size) : std::move(stride)};
  buffers.push_back({.bytes = ref.elements() * size_of(dtype)});
  return ref;
}

bool Graph::covers(const Ref& ref) const {
  const Buffer& buffer = buffer_of(ref);
  return buffer.home >= Buffer::Home::kResult && ref.offset == 0 &&
         ref.elements() * size_of(ref.dtype) == buffer.bytes && ref.is_dense();
}

bool Graph::may_move(const Node& node) const {
  const auto is_mutated = [&](const Ref& ref) {
    return ref.present() && buffer_of(ref).is_mutated;
  };
  return !node.has_effects() && std::ranges::none_of(node.inputs, is_mutated) &&
         std::ranges::none_of(node.outputs, is_mutated);
}

bool Graph::has_effects() const { return std::ranges::any_of(nodes, &Node::has_effects); }

const Function* function_named(std::string_view name) {
  using namespace elementwise;
  for (const auto table : {arithmetic(), elementary(), special(), activations(), piecewise()}) {
    for (const Function& function : table) {
      if (name == function.name) return &function;
    }
  }
  throw Error("no elementwise function is named " + std::string(name));
}

Node apply(std::string_view function, const std::vector<Ref>& operands, const Ref& output,
           const map::Parameters& parameters) {
  Link link{function_named(function), parameters};
  std::vector<Ref> inputs;
  for (const Ref& operand : operands) {
    link.operands.push_back(static_cast<int>(inputs.size()));
    inputs.push_back(operand.broadcast_to(output.size));
  }
  return {Chain{{link}}, inputs, {output}};
}

}  // namespace cliffless::graph
