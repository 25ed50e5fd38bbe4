#include "select/handover.h"

namespace cliffless {

int Handover::server(Call& call) {
  const int second = second_.load(std::memory_order_acquire);
  if (second == kNoCandidate) return first_;
  const Pass pass = call.pass();
  if (pass.thread != thread_) return second;
  const uint64_t from = recomputed_from_.load(std::memory_order_relaxed);
  const bool older =
      pass.kind == Pass::Kind::kBackward && (pass.node < boundary_ || pass.node >= from);
  if (older && from == kNone && pass.recorded) recomputed_from_ = *pass.recorded;
  if (!older && from != kNone) recomputed_from_ = kNone;
  return older ? first_ : second;
}

void Handover::note(const Pass& pass) {
  if (pass.kind == Pass::Kind::kBackward) {
    if (seen_thread_.exchange(pass.thread) != pass.thread || pass.node >= seen_nodes_)
      seen_nodes_ = pass.node + 1;
    return;
  }
  only_backward_ = false;
  if (pass.kind == Pass::Kind::kPlain) return;
  last_forward_ = pass.backward_passes;
  if (uint64_t known = kNone;
      !forward_thread_.compare_exchange_strong(known, pass.thread) && known != pass.thread) {
    forward_thread_ = kSeveral;
  }
}

bool Handover::try_change(int candidate, const Pass& pass) {
  if (has_changed()) return false;
  if (pass.kind == Pass::Kind::kBackward) {
    // A problem that occurs only in backward passes has no forward call to change at. It changes
    // at the start of a new graph, which shows as a node number above all those seen so far.
    const uint64_t seen = pass.thread == seen_thread_ ? seen_nodes_.load() : 0;
    if (!only_backward_ || pass.node < seen) return false;
    boundary_ = seen;
  } else {
    const uint64_t recorder = forward_thread_;
    if (last_forward_ == pass.backward_passes || (recorder != kNone && recorder != pass.thread))
      return false;
    boundary_ = pass.node;
  }
  thread_ = pass.thread;
  second_.store(candidate, std::memory_order_release);
  return true;
}

}  // namespace cliffless
