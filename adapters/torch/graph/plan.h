// A trace, optimised for the present values of its weights.
#pragma once

#include "graph/program.h"
#include "graph/watch.h"

namespace cliffless::adapter {

class GraphPlan {
 public:
  // `is_weight` says which inputs to take as constant, where a watch can vouch for them.
  GraphPlan(std::shared_ptr<const Trace> trace, at::TensorList inputs,
            const std::vector<bool>& is_weight);

  // These take inputs like the traced ones, with the weights that the plan was made for.
  std::vector<int> changed_weights() const;
  std::vector<at::Tensor> run(at::TensorList inputs) const;

  const graph::Program& program() const { return program_; }
  int64_t constant_bytes() const;

 private:
  graph::Graph watch_weights(at::TensorList inputs, const std::vector<bool>& is_weight);
  std::shared_ptr<Prepared> forms_of(const graph::Graph& graph, const graph::Node& layer,
                                     at::TensorList inputs) const;

  const std::shared_ptr<const Trace> trace_;
  std::vector<std::shared_ptr<const Watch>> watches_;  // for each input, or null
  const graph::Program program_;
  std::vector<c10::Storage> constants_;  // for each buffer, or null
};

}  // namespace cliffless::adapter
