// One function that Dynamo has captured, with its plans for the inputs that it has met.
#pragma once

#include <list>
#include <mutex>

#include "graph/plan.h"
#include "graph/tracer.h"

namespace cliffless::adapter {

class Captured {
 public:
  using Outputs = std::optional<std::vector<at::Tensor>>;

  // The function takes a tensor for each of `is_weight`, and that many integers.
  Captured(std::vector<bool> is_weight, size_t numbers);

  // `arguments` are the addresses of TensorImpls that the caller keeps alive, and then the
  // integers. Without outputs, the caller runs the function eagerly.
  Outputs run(const int64_t* arguments);
  // Returns whether that run is to be traced. The thread must then call end_trace() after it.
  bool begin_trace(const int64_t* arguments);
  // It gets no outputs if the function failed. Returns why these inputs get no plan, or nothing.
  static std::string end_trace(const Outputs& outputs);

  // Whether the traces show that it neither mutates nor draws random numbers.
  bool may_run_twice();

  // Frees the plans whose weights are gone, or lie in a storage that is about to go.
  void forget(intptr_t storage = 0);

 private:
  using Signature = std::vector<int64_t>;

  struct Entry {
    Signature signature;
    std::vector<WeakStorage> weights;
    bool is_traced = false;
    std::shared_ptr<const Trace> trace;  // null if the function stays eager
    double eager_seconds = 0;

    std::mutex mutex;  // for the plan
    std::shared_ptr<const GraphPlan> plan;
    std::atomic<int64_t> bytes{0};
    std::atomic<int64_t> runs{0}, slow_runs{0};
  };
  struct EagerRun;

  at::TensorList tensors_in(const int64_t* arguments) const;
  std::optional<Signature> signature_of(const int64_t* arguments) const;
  std::shared_ptr<Entry> find(const Signature& signature);
  void drop_entries(FunctionRef<bool(const Entry&)> is_dropped);
  void add(std::shared_ptr<Entry> entry);
  std::shared_ptr<const GraphPlan> current_plan(Entry& entry, at::TensorList inputs);

  static thread_local std::unique_ptr<EagerRun> eager_run_;

  const std::vector<bool> is_weight_;
  const size_t numbers_;
  std::atomic<int> misses_{0};                 // new signatures in a row
  std::mutex mutex_;                           // for the rest
  std::list<std::shared_ptr<Entry>> entries_;  // the latest used first
  std::vector<int> quick_changes_;             // of each weight, in a row
};

// Defines the ops in `torch.ops.cliffless_graph`.
void install_graph_ops();

}  // namespace cliffless::adapter
