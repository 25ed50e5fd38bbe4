// One call of an op, as the host presents it to the selector.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "select/compare.h"
#include "select/op.h"

namespace cliffless {

// Where a call stands in the host's automatic differentiation.
struct Pass {
  enum class Kind : uint8_t {
    kPlain,     // no backward pass is expected for it
    kForward,   // a backward pass may follow, and may compute this call again
    kBackward,  // a gradient, or a forward call that is computed again
  };
  Kind kind = Kind::kPlain;
  // Each thread numbers the graph nodes that it records, from 0. A backward call has the node that
  // is being run. For other calls, nodes from this one on may depend on the call, and none of them
  // depends on a forward call from before the latest backward pass.
  uint64_t thread = 0;
  uint64_t node = 0;
  // It grows whenever a backward pass begins.
  int64_t backward_passes = 0;
  // For a backward call that is itself recorded, as in nested checkpoints: its own new node.
  std::optional<uint64_t> recorded{};
};

struct Outcome {
  double seconds = 0;  // 0 if the measurement failed
  bool agreed = false;
};

// A measurement of work that a device has yet to do.
class Receipt {
 public:
  virtual ~Receipt() = default;
  // Nothing until the device is done. It never waits.
  virtual std::optional<Outcome> poll() = 0;
};

class Call {
 public:
  virtual Refusal refusal(int candidate) = 0;
  virtual double estimate(int candidate) = 0;
  // Computes the result that the program receives.
  virtual void run(int candidate) = 0;
  virtual Pass pass() { return {}; }

  // A rehearsal computes the result into scratch memory, without side effects. It comes before
  // run(), and is three calls, of which only the second is timed.
  virtual void begin_rehearsal() {}
  virtual void rehearse(int candidate) = 0;
  // Frees the scratch memory, and keeps up to `samples` of its values for compare().
  virtual void end_rehearsal(int64_t /*samples*/) {}
  // Compares those values with the result of `server`, which is rehearsed if run() has not come
  // yet.
  virtual Comparison compare(int server) = 0;

  // Whether run() overwrites an operand. Rehearsals then work on a copy of a part of the operands,
  // their times can be compared only with each other, and compare() must come before run().
  virtual bool in_place() { return false; }

  // A call that only queues its work is timed by its device. The selector brackets the work with
  // the clock, and takes the outcome from the receipt at some later call.
  virtual bool is_queued() { return false; }
  virtual bool may_measure() { return true; }
  virtual void start_clock() {}
  virtual std::unique_ptr<Receipt> stop_clock() { return nullptr; }

 protected:
  ~Call() = default;
};

}  // namespace cliffless
