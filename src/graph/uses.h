// Which nodes read and write each buffer, while a pass rewrites them.
#pragma once

#include "graph/graph.h"

namespace cliffless::graph {

class Uses {
 public:
  struct Use {
    int node;
    int slot;  // among its inputs, or its outputs
  };

  explicit Uses(const Graph& graph);

  // A node that has gained a Ref must be noted again. One that has lost some need not be.
  void note(int node);

  std::vector<Use> reads(const Ref& ref) const { return find(ref, &Node::inputs); }
  // The only node that writes the buffer, if `ref` is all of it and nobody else can see it. Or -1.
  int private_writer(const Ref& ref) const;

 private:
  std::vector<Use> find(const Ref& ref, std::vector<Ref> Node::*list) const;

  const Graph& graph_;
  std::vector<std::vector<int>> nodes_;  // for each buffer, all that ever touched it
};

}  // namespace cliffless::graph
