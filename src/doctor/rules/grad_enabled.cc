// Autograd graphs that no backward pass uses.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

void grad_enabled(Case& c) {
  constexpr double kNodeSeconds = 1.5e-6;
  const bool cut_short = std::any_of(c.profile.ending.begin(), c.profile.ending.end(),
                                     [](const Running& r) { return r.state != "finished"; });
  if (c.profile.backward_nodes > 0 || cut_short) return;
  // A graph keeps its activations, so their memory is not reused while it is warm.
  const Group g = c.all([&](const Site& s) {
    return s.graph_nodes > 0 ? std::min(real(s.graph_nodes) * kNodeSeconds +
                                            real(s.faults) * c.profile.limits.fault_seconds,
                                        s.own)
                             : 0;
  });
  const double nodes = g.total(&Site::graph_nodes);
  if (nodes < 100 || g.total(&Site::own) < 0.25 * c.busy) return;
  c.report(g,
           "Autograd recorded " + count_text(nodes, "node") +
               " and kept their tensors, but no backward pass ran. The cost is an estimate from "
               "the nodes and the page faults.",
           "Run inference under torch.inference_mode().");
}

}  // namespace cliffless::doctor
