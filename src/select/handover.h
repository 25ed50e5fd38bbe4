#pragma once

#include <atomic>
#include <cstdint>

#include "select/call.h"

namespace cliffless {

// Tracks the server: the candidate that computes a plan's results. It changes at most once, and
// never between a forward pass and its backward pass, because checkpointing repeats the forward
// pass and expects the same bits. So the change waits for a backward pass, and autograd graphs
// that were recorded before it keep the first candidate for as long as they live.
//
// Any thread may call server() and note(). Only one at a time may call try_change() or overrule().
class Handover {
 public:
  explicit Handover(int first) : first_(first) {}

  bool has_changed() const { return second_.load(std::memory_order_acquire) != kNoCandidate; }
  // The server for graphs that are recorded from now on. server() also allows for older graphs.
  int current() const { return has_changed() ? second_.load() : first_; }
  int server(Call& call);

  // Records a call's place in autograd. Every call must be noted while a change is still possible.
  void note(const Pass& pass);
  // Makes `candidate` the server from this call on, if that is safe, and returns whether it did.
  // Call it before note() for the same call.
  bool try_change(int candidate, const Pass& pass);
  // Replaces a server that gives wrong results, even though that is a second change.
  void overrule(int candidate) { second_ = candidate; }

 private:
  static constexpr int64_t kNoPass = -1;
  static constexpr uint64_t kNone = UINT64_MAX, kSeveral = UINT64_MAX - 1;

  const int first_;
  std::atomic<int> second_{kNoCandidate};
  // Graph nodes that `thread_` recorded with a number below `boundary_` keep the first candidate.
  uint64_t thread_ = 0, boundary_ = 0;
  // So do nodes from this number on: checkpointing recorded them while recomputing an older node.
  std::atomic<uint64_t> recomputed_from_{kNone};

  std::atomic<bool> only_backward_{true};
  std::atomic<int64_t> last_forward_{kNoPass};  // as Pass::backward_passes at that time
  // The thread that made the forward calls, or kSeveral. Node numbers of different threads cannot
  // be compared, so kSeveral rules out a change.
  std::atomic<uint64_t> forward_thread_{kNone};
  // The thread of the last backward call, and one past the highest of its nodes so far.
  std::atomic<uint64_t> seen_thread_{0}, seen_nodes_{0};
};

}  // namespace cliffless
