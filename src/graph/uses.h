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
  std::vector<Use> writes(const Ref& ref) const { return find(ref, &Node::outputs); }
  // Whether `ref` is all of a buffer that does not change once written, and that nobody else sees.
  bool is_private(const Ref& ref) const;
  // The only node that writes such a buffer, or -1.
  int private_writer(const Ref& ref) const;

 private:
  std::vector<Use> find(const Ref& ref, std::vector<Ref> Node::*list) const;

  const Graph& graph_;
  std::vector<std::vector<int>> nodes_;  // for each buffer, all that ever touched it
};

}  // namespace cliffless::graph
