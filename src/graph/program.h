// An optimised graph with its memory plan. Any number of threads may run it at once.
#pragma once

#include "graph/memory.h"
#include "graph/steps.h"

namespace cliffless::graph {

class Program {
 public:
  // Gives the forms of a layer's constant weights, which other programs may share, or null.
  using PreparedFor = FunctionRef<std::shared_ptr<Prepared>(const Graph&, const Node&)>;

  Program(Graph graph, PreparedFor prepared_for);

  const Graph& graph() const { return graph_; }
  const MemoryPlan& memory() const { return memory_; }

  // Once. The host keeps the buffers that this leaves allocated, and gives them to each run.
  void compute_constants(Host& host) const { run_nodes(host, 0, constant_nodes_); }
  // `arena` has memory().arena_bytes, and is aligned to a cache line.
  void run(Host& host, char* arena) const;

  // Such as "layers=53 chains=2 copies=1 other_ops=3 arena_bytes=7225344".
  std::string summary() const;

 private:
  void run_nodes(Host& host, size_t first, size_t end) const;

  Graph graph_;
  const size_t constant_nodes_;
  const MemoryPlan memory_;
  std::vector<std::unique_ptr<Step>> steps_;
};

}  // namespace cliffless::graph
