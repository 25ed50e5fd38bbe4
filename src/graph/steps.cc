#include "graph/steps.h"

#include "core/parallel.h"
#include "engines/map/chain.h"
#include "engines/move/stage.h"
#include "graph/node_call.h"
#include "ops/layer/problem.h"
#include "ops/ops.h"
#include "simd/machine.h"

namespace cliffless::graph {
namespace {

map::Kernel kernel_of(const Link& link) {
  return link.function->kernels[static_cast<int>(DType::kFloat32)];
}

// Runs what has only one algorithm, the op's first, and counts it in the statistics.
void run_counted(const OpInfo& op, const Key& key, FunctionRef<void()> work) {
  const double start = Selector::steady_seconds();
  work();
  const Statistics::Reader reader(Selector::global().statistics());
  reader.site(op, key).count(kStock + 1, Selector::steady_seconds() - start);
}

class ChainStep final : public Step {
 public:
  explicit ChainStep(const Node& node) : node_(node) {
    key_.word(" ", "f32");
    for (const Link& link : node.as<Chain>()->links) {
      key_.word(links_.empty() ? " chain=" : "+", link.function->name);
      cycles_ += link.function->cycles;
      auto& operands =
          links_.emplace_back(map::Chain::Link{kernel_of(link), link.parameters}).operands;
      std::ranges::transform(link.operands, operands.begin(), [](int operand) {
        return operand >= 0 ? operand : map::Chain::kMostInputs + ~operand;
      });
    }
    key_.shape(" x=", node.outputs[0].view(nullptr));
  }

  void run(Host& host) const override {
    map::Chain chain{host.view_of(node_.outputs[0]), {}, links_, cycles_};
    for (size_t i = 0; i < node_.inputs.size(); ++i)
      chain.inputs[i] = host.view_of(node_.inputs[i]);
    run_counted(op_, key_, [&] { map::run(chain); });
  }

 private:
  const Node& node_;
  const OpInfo& op_ = elementwise_op();
  Key key_{op_.name};
  std::vector<map::Chain::Link> links_;
  double cycles_ = 0;
};

class CopyStep final : public Step {
 public:
  explicit CopyStep(const Node& node) : node_(node) {
    const View to = node.outputs[0].view(nullptr), from = node.inputs[0].view(nullptr);
    key_.word(" ", name_of(to.dtype)).flag(" in_graph", true).shape(" x=", to);
    seconds_ = memory_seconds(bytes_of(to)) + staging_seconds(to, from, to.dtype);
  }

  void run(Host& host) const override {
    run_counted(op_, key_, [&] {
      convert(host.view_of(node_.outputs[0]), host.view_of(node_.inputs[0]), workers_for(seconds_));
    });
  }

 private:
  const Node& node_;
  const OpInfo& op_ = copy_op();
  Key key_{op_.name};
  double seconds_;
};

class LayerStep final : public Step {
 public:
  LayerStep(const Node& node, std::shared_ptr<Prepared> prepared)
      : node_(node), layer_(*node.as<Layer>()), prepared_(std::move(prepared)) {
    for (const Link& link : layer_.functions)
      functions_.push_back({kernel_of(link), link.parameters});
  }

  void run(Host& host) const override {
    const auto view = [&](size_t slot) { return host.view_of(node_.inputs[slot]); };
    const auto rows = [&](size_t slot) {
      return node_.inputs[slot].present() ? layers::rows_of(view(slot)) : Rows();
    };
    std::vector<View> weights;
    for (size_t slot = Layer::kWeights; slot < node_.inputs.size(); ++slot)
      weights.push_back(view(slot));
    const LayerProblem problem{view(Layer::kInput),
                               weights,
                               prepared_.get(),
                               host.view_of(node_.outputs[0]),
                               layer_.stride,
                               layer_.padding,
                               layer_.dilation,
                               layer_.groups,
                               {{view(Layer::kScale).as<float>()},
                                {view(Layer::kShift).as<float>()},
                                rows(Layer::kResidual),
                                layer_.low,
                                layer_.high,
                                functions_,
                                rows(Layer::kAddend)}};
    const auto stock = [&] {
      for (size_t part = 0; part < weights.size(); ++part)
        host.convolve(layers::convolution_of(problem, part), problem.is_linear());
      layers::finish(problem);
    };
    // oneDNN finds its kernel, and reorders the weights, in each call.
    const double overhead = problem.is_linear() ? 15e-6 : 600e-6;
    NodeCall(layer_op(), problem, problem.output, stock, overhead)
        .serve(layer_op().key(problem), host);
  }

 private:
  const Node& node_;
  const Layer& layer_;
  const std::shared_ptr<Prepared> prepared_;
  std::vector<Epilogue::Function> functions_;
};

}  // namespace

std::unique_ptr<Step> make_step(const Node& node, std::shared_ptr<Prepared> prepared) {
  if (node.as<Chain>() != nullptr) return std::make_unique<ChainStep>(node);
  if (node.as<Copy>() != nullptr) return std::make_unique<CopyStep>(node);
  if (node.as<Layer>() != nullptr) return std::make_unique<LayerStep>(node, std::move(prepared));
  return make_known_step(node);
}

}  // namespace cliffless::graph
