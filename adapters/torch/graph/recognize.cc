#include "graph/recognize.h"

#include <ATen/Context.h>
#include <ATen/WrapDimUtils.h>

#include "core/integer.h"
#include "graph/translate.h"

namespace cliffless::adapter {
namespace {

using graph::Ref;
using Meaning = decltype(graph::HostOp::meaning);

Meaning as_mean(const graph::Node& node, const AtenCall& call) {
  const int rank = node.inputs[0].rank();
  if (call.op.schema().name() == "aten::adaptive_avg_pool2d") {
    const bool is_global = call.arguments[1].toIntVector() == std::vector<int64_t>{1, 1};
    return is_global ? Meaning(graph::Mean{3U << (rank - 2)}) : Meaning();
  }
  if (call.op.schema().overload_name() != "dim" || !call.arguments[1].isIntList()) return {};
  uint32_t dims = 0;
  for (const int64_t dim : call.arguments[1].toIntVector())
    dims |= 1U << at::maybe_wrap_dim(dim, rank);
  return dims != 0 ? Meaning(graph::Mean{dims}) : Meaning();
}

Meaning as_layer_norm(const graph::Node& node, const AtenCall& call) {
  if (node.inputs.size() != 3 || node.inputs[1].rank() != 1) return {};
  return graph::LayerNorm{call.arguments[4].toDouble()};
}

// The source of a tensor that is a copy of it with each head repeated, as transformers makes for
// grouped queries. Nothing may have written to either since.
std::optional<Ref> without_repeated_heads(const graph::Graph& graph, const Ref& heads) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend() && !node->has_effects();
       ++node) {
    if (node->outputs.empty() || node->outputs[0].buffer != heads.buffer) continue;
    if (node->as<graph::Copy>() == nullptr || !graph.covers(heads) || !heads.is_contiguous() ||
        !node->outputs[0].is_contiguous())
      break;
    Ref source = node->inputs[0];
    const graph::Sizes& n = source.size;
    if (source.rank() != 5 || source.stride[2] != 0 || source.stride[4] != 1 ||
        heads.size != graph::Sizes{n[0], n[1] * n[2], n[3], n[4]})
      break;
    source.size.erase(source.size.begin() + 2);
    source.stride.erase(source.stride.begin() + 2);
    return source;
  }
  return std::nullopt;
}

// Only the forms that stock has a fused kernel for, since stock is a candidate.
Meaning as_attention(const graph::Graph& graph, graph::Node& node, AtenCall& call) {
  enum Argument : uint8_t { kCausal = 5, kScale, kGrouped };
  std::vector<Ref>& in = node.inputs;
  const auto is_usual = [&](const Ref& ref) {
    return ref.rank() == 4 && ref.size[0] == in[0].size[0] && ref.size[3] == in[0].size[3] &&
           ref.stride[3] == 1;
  };
  const bool has_mask = in.size() > 3;
  if (!std::all_of(in.begin(), in.begin() + 3, is_usual) || in[1].size != in[2].size ||
      node.outputs[0].size != in[0].size || (has_mask && in[3].rank() != 2 && in[3].rank() != 4) ||
      (has_mask && call.arguments[kCausal].toBool()) || !at::globalContext().userEnabledFlashSDP())
    return {};
  const auto keys = without_repeated_heads(graph, in[1]),
             values = without_repeated_heads(graph, in[2]);
  if (keys && values && keys->size == values->size && in[1].size[1] == in[0].size[1]) {
    in[1] = *keys;
    in[2] = *values;
    call.arguments[kGrouped] = true;
  }
  const double usual_scale = 1 / std::sqrt(real(in[0].size[3]));
  return graph::Attention{call.arguments[kScale].toOptional<double>().value_or(usual_scale),
                          call.arguments[kCausal].toBool()};
}

}  // namespace

void recognize(graph::Graph& graph, graph::Node& node, AtenCall& call) {
  const std::string& name = call.op.schema().name();
  const auto is_float = [](const Ref& ref) {
    return ref.present() && ref.dtype == DType::kFloat32 && ref.rank() > 0;
  };
  if (node.has_effects() || node.inputs.empty() || node.outputs.size() != 1 ||
      !is_float(node.inputs[0]) || !is_float(node.outputs[0]) || !graph.covers(node.outputs[0]) ||
      !std::ranges::all_of(node.inputs, &Ref::is_viewable))
    return;
  graph::HostOp& op = *node.as<graph::HostOp>();
  if (is_one_of(name, "mean adaptive_avg_pool2d")) op.meaning = as_mean(node, call);
  if (name == "aten::layer_norm") op.meaning = as_layer_norm(node, call);
  if (name == "aten::scaled_dot_product_attention") op.meaning = as_attention(graph, node, call);
  if (op.is_known()) graph.buffer_of(node.outputs[0]).home = graph::Buffer::Home::kOurs;
}

}  // namespace cliffless::adapter
