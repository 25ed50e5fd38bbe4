// Finds the calls among a trace's HostOps that our kernels can compute directly.
#pragma once

#include "graph/trace.h"

namespace cliffless::adapter {

// For a node that is about to join the graph. This may change it, its call and its output's buffer.
void recognize(graph::Graph& graph, graph::Node& node, AtenCall& call);

}  // namespace cliffless::adapter
