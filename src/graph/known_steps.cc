// The host's ops that our kernels compute directly. In a small model, a call to the host would cost
// as much as the op.
#include "core/layout.h"
#include "core/workspace.h"
#include "graph/node_call.h"
#include "graph/steps.h"
#include "ops/attention/problem.h"
#include "ops/normalize/problem.h"
#include "ops/ops.h"
#include "ops/reduce/problem.h"

namespace cliffless::graph {
namespace {

// `state` fills in a problem but for its output, and may use the scratch memory for other results.
template <class Problem, class State>
class KnownStep final : public Step {
 public:
  KnownStep(const Node& node, const Op<Problem>& op, State state)
      : node_(node), op_(op), state_(std::move(state)) {}

  void run(Host& host) const override {
    Workspace<float> scratch;
    const View output = host.view_of(node_.outputs[0]);
    const Problem problem = state_(host, output, scratch);
    const auto stock = [&] { host.call(node_); };
    if (op_.excluded || op_.invalid(problem) != nullptr) return stock();
    NodeCall(op_, problem, output, stock).serve(op_.key(problem).flag(" in_graph", true), host);
  }

 private:
  const Node& node_;
  const Op<Problem>& op_;
  const State state_;
};

template <class Problem, class State>
std::unique_ptr<Step> known_step(const Node& node, const Op<Problem>& op, State state) {
  return std::make_unique<KnownStep<Problem, State>>(node, op, std::move(state));
}

std::unique_ptr<Step> step_for(const Node& /*node*/, std::monostate /*unknown*/) { return nullptr; }

std::unique_ptr<Step> step_for(const Node& node, Mean mean) {
  const auto state = [&node, mean, function = find_reduction("mean").first](
                         const Host& host, const View& output, Workspace<float>& /*scratch*/) {
    const View input = host.view_of(node.inputs[0]);
    View kept = reduce::first_of(input, mean.dims);
    kept.data = output.data;
    for (int dim = 0, at = 0; dim < kept.rank; ++dim) {
      const bool is_dropped = (mean.dims >> dim & 1) != 0 && node.outputs[0].rank() < kept.rank;
      kept.stride[dim] = is_dropped ? 1 : output.stride[at++];
    }
    return ReduceProblem{function, input, mean.dims, {kept}};
  };
  return known_step(node, reduce_op(), state);
}

std::unique_ptr<Step> step_for(const Node& node, LayerNorm norm) {
  const auto state = [&node, norm](const Host& host, const View& output,
                                   Workspace<float>& scratch) {
    const int last = output.rank - 1;
    const View lines = output.sliced(last, 0, 1);
    scratch = Workspace<float>(2 * lines.elements());
    return NormalizeProblem{
        .function = NormalizeProblem::kLayerNorm,
        .dim = last,
        .input = host.view_of(node.inputs[0]),
        .weight = host.view_of(node.inputs[1]),
        .bias = host.view_of(node.inputs[2]),
        .mean = contiguous_like(lines, scratch.data(), lines.dtype),
        .scale = contiguous_like(lines, &scratch[lines.elements()], lines.dtype),
        .output = output,
        .epsilon = norm.epsilon};
  };
  return known_step(node, normalize_op(), state);
}

std::unique_ptr<Step> step_for(const Node& node, Attention attention) {
  const Sizes& size = node.inputs[0].size;
  const Ref mask =
      node.inputs.size() > 3
          ? node.inputs[3].broadcast_to({size[0], size[1], size[2], node.inputs[1].size[2]})
          : Ref();
  const auto state = [&node, attention, mask](const Host& host, const View& output,
                                              Workspace<float>& scratch) {
    const Extents& n = output.size;
    scratch = Workspace<float>(n[0] * n[1] * n[2]);
    return AttentionProblem{
        .query = host.view_of(node.inputs[0]),
        .key = host.view_of(node.inputs[1]),
        .value = host.view_of(node.inputs[2]),
        .mask = host.view_of(mask),
        .causal = attention.causal,
        .scale = attention.scale,
        .output = output,
        .logsumexp = View::contiguous(scratch.data(), output.dtype, {n[0], n[1], n[2]})};
  };
  return known_step(node, attention_op(), state);
}

}  // namespace

std::unique_ptr<Step> make_known_step(const Node& host_op) {
  return std::visit([&](auto meaning) { return step_for(host_op, meaning); },
                    host_op.as<HostOp>()->meaning);
}

}  // namespace cliffless::graph
