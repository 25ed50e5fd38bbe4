#include "graph/steps.h"

#include "core/parallel.h"
#include "engines/map/chain.h"
#include "engines/move/stage.h"
#include "ops/layer/problem.h"
#include "ops/ops.h"
#include "simd/machine.h"

namespace cliffless::graph {
namespace {

map::Kernel kernel_of(const Link& link) { return link.function->kernels[static_cast<int>(DType::kFloat32)]; }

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
      auto& operands = links_.emplace_back(map::Chain::Link{kernel_of(link), link.parameters}).operands;
      std::ranges::transform(link.operands, operands.begin(), [](int operand) {
        return operand >= 0 ? operand : map::Chain::kMostInputs + ~operand;
      });
    }
    key_.shape(" x=", node.outputs[0].view(nullptr));
  }

  void run(Host& host) const override {
    map::Chain chain{host.view_of(node_.outputs[0]), {}, links_, cycles_};
    for (size_t i = 0; i < node_.inputs.size(); ++i) chain.inputs[i] = host.view_of(node_.inputs[i]);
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

// A layer writes nothing that it reads, so a rehearsal may use the real output.
class LayerCall final : public Call {
 public:
  LayerCall(const LayerProblem& problem, Host& host) : p_(problem), host_(host) {}

 private:
  Refusal refusal(int candidate) override {
    return candidate == kStock ? nullptr : op_.algorithm(candidate).refuse(p_);
  }

  // Stock packs the weights in each call, and its result is copied and finished afterwards.
  double estimate(int candidate) override {
    if (candidate != kStock) return op_.algorithm(candidate).estimate(p_);
    return 15e-6 + 1.5 * layers::unpacked().estimate(p_);
  }

  void prepare(int candidate) override {
    if (candidate != kStock && op_.algorithm(candidate).prepare != nullptr)
      op_.algorithm(candidate).prepare(p_);
  }

  void run(int candidate) override {
    rehearse(candidate);
    has_run_ = true;
  }

  void rehearse(int candidate) override {
    if (candidate != kStock) return op_.algorithm(candidate).run(p_);
    for (size_t part = 0; part < p_.weights.size(); ++part)
      host_.convolve(layers::convolution_of(p_, part), p_.is_linear());
    layers::finish(p_);
  }

  void end_rehearsal(int64_t samples) override {
    sample_size_ = samples;
    if (samples > 0) challenger_ = Sample(p_.output, samples);
  }

  Comparison compare(int server) override {
    if (!has_run_) rehearse(server);
    const Sample served(p_.output, sample_size_);
    return cliffless::compare({&served, 1}, {&challenger_, 1}, [&](int output, int64_t place) {
      return std::optional(op_.exact(p_, output, place));
    });
  }

  const Op<LayerProblem>& op_ = layer_op();
  const LayerProblem& p_;
  Host& host_;
  bool has_run_ = false;
  Sample challenger_;
  int64_t sample_size_ = 0;
};

class LayerStep final : public Step {
 public:
  LayerStep(const Node& node, std::shared_ptr<Prepared> prepared)
      : node_(node), layer_(*node.as<Layer>()), prepared_(std::move(prepared)) {
    for (const Link& link : layer_.functions) functions_.push_back({kernel_of(link), link.parameters});
  }

  void run(Host& host) const override {
    const auto view = [&](size_t slot) { return host.view_of(node_.inputs[slot]); };
    const auto rows = [&](size_t slot) {
      return node_.inputs[slot].present() ? layers::rows_of(view(slot)) : Rows();
    };
    std::vector<View> weights;
    for (size_t slot = Layer::kWeights; slot < node_.inputs.size(); ++slot) weights.push_back(view(slot));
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
    Key key = layer_op().key(problem);
    key.number(" threads=", thread_count());
    LayerCall call(problem, host);
    Selector::global().serve(layer_op(), key, call, host.basis);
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
  return nullptr;
}

}  // namespace cliffless::graph
