#pragma once

#include <atomic>
#include <cstdint>

#include "select/call.h"

namespace cliffless {

// Which candidate serves a plan's calls. That changes at most once, and never between a forward
// pass and its backward pass: checkpointing computes the forward pass again and expects the same
// bits. So the change waits for a backward pass, and graphs that were recorded before it keep the
// first candidate for as long as they live.
//
// Any thread may ask or note. One thread at a time may change.
class Handover {
 public:
  explicit Handover(int first) : first_(first) {}

  bool has_changed() const { return second_.load(std::memory_order_acquire) != kNoCandidate; }
  // For graphs that are recorded from now on.
  int current() const { return has_changed() ? second_.load() : first_; }
  int server(Call& call);

  // Every call comes here while a change is still possible.
  void note(const Pass& pass);
  // Comes before note(). Returns whether the change was made, from this call on.
  bool try_change(int candidate, const Pass& pass);
  // Steadiness is worth less than a right result, so a wrong server goes even after a change.
  void overrule(int candidate) { second_ = candidate; }

 private:
  static constexpr int64_t kNoPass = -1;
  static constexpr uint64_t kNone = UINT64_MAX, kSeveral = UINT64_MAX - 1;

  const int first_;
  std::atomic<int> second_{kNoCandidate};
  // Nodes of this thread with a lower number belong to the first candidate.
  uint64_t thread_ = 0, boundary_ = 0;
  // So do those from this number on, which were recorded while such a node was computed again.
  std::atomic<uint64_t> recomputed_from_{kNone};

  std::atomic<bool> only_backward_{true};
  std::atomic<int64_t> last_forward_{kNoPass};  // as Pass::backward_passes at that time
  // Of the forward calls. Node numbers of several threads cannot be compared, which rules out a
  // change.
  std::atomic<uint64_t> forward_thread_{kNone};
  // The thread of the last backward call, and one past the highest of its nodes so far.
  std::atomic<uint64_t> seen_thread_{0}, seen_nodes_{0};
};

}  // namespace cliffless
