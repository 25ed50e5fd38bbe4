#include "select/handover.h"

namespace cliffless {

int Handover::server(Call& call) const {
  const int second = second_.load(std::memory_order_acquire);
  if (second == kNoCandidate) return first_;
  const Pass pass = call.pass();
  const bool older =
      pass.kind == Pass::Kind::kBackward && pass.thread == thread_ && pass.node < boundary_;
  return older ? first_ : second;
}

void Handover::note(const Pass& pass) {
  if (pass.kind == Pass::Kind::kForward) last_forward_ = pass.backward_passes;
  if (pass.kind != Pass::Kind::kBackward) return;
  if (seen_thread_.exchange(pass.thread) != pass.thread || pass.node >= seen_nodes_)
    seen_nodes_ = pass.node + 1;
}

bool Handover::try_change(int candidate, const Pass& pass) {
  if (has_changed()) return false;
  if (pass.kind == Pass::Kind::kBackward) {
    // A problem that only gradients have changes at a graph that it has not met before.
    const uint64_t seen = pass.thread == seen_thread_ ? seen_nodes_.load() : 0;
    if (last_forward_ != kNoPass || pass.node < seen) return false;
    boundary_ = seen;
  } else {
    if (last_forward_ == pass.backward_passes) return false;
    boundary_ = pass.node;
  }
  thread_ = pass.thread;
  second_.store(candidate, std::memory_order_release);
  return true;
}

}  // namespace cliffless
