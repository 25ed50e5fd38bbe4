// What a graph needs from the framework, during one run.
#pragma once

#include "cliffless/ops.h"
#include "core/function_ref.h"
#include "graph/graph.h"
#include "select/selector.h"

namespace cliffless::graph {

class Host {
 public:
  // The start of each buffer. The host fills in those that have memory before the run.
  std::vector<char*> bases;
  Selector::Basis basis = Selector::Basis::kMeasurement;

  // These three set `bases`: the last for the node's outputs, which it leaves in their layout. The
  // output of a known op has its memory already.
  virtual void allocate(int buffer) = 0;
  virtual void release(int buffer) = 0;
  virtual void call(const Node& node) = 0;

  // With the host's own kernel. The images of a linear layer have one pixel.
  virtual void convolve(const ConvProblem& problem, bool is_linear) = 0;
  // Runs a node of ours where the host's profiler sees it.
  virtual void show(const Node& /*node*/, FunctionRef<void()> run) { run(); }

  View view_of(const Ref& ref) const {
    return ref.present() ? ref.view(bases[ref.buffer]) : View();
  }

 protected:
  ~Host() = default;
};

}  // namespace cliffless::graph
