// A node, made ready to run. Threads share a step, and keep all that changes in their Host.
#pragma once

#include <memory>

#include "graph/host.h"
#include "ops/layer/prepared.h"

namespace cliffless::graph {

class Step {
 public:
  virtual ~Step() = default;
  virtual void run(Host& host) const = 0;
};

// Null for a HostOp that is not known. The node must outlive the step. `prepared` is for a layer
// whose weights are constant.
std::unique_ptr<Step> make_step(const Node& node, std::shared_ptr<Prepared> prepared);
std::unique_ptr<Step> make_known_step(const Node& host_op);

}  // namespace cliffless::graph
