// One call of an op, as the host (the framework, such as PyTorch) presents it to the selector.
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
  // Each thread numbers the graph nodes that it records, from 0. In a backward call, these name the
  // node that is being run. In other calls `node` is a boundary: nodes from it on may depend on
  // this call, but not on any forward call made before the latest backward pass.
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
  // Returns nullopt until the device is done. It never waits.
  virtual std::optional<Outcome> poll() = 0;
};

class Call {
 public:
  virtual Refusal refusal(int candidate) = 0;
  virtual double estimate(int candidate) = 0;
  // See Algorithm::prepare.
  virtual void prepare(int /*candidate*/) {}
  // Computes the result that the program receives.
  virtual void run(int candidate) = 0;
  virtual Pass pass() { return {}; }

  // A rehearsal computes the result into scratch memory, without side effects, before run(). The
  // selector calls begin_rehearsal(), rehearse() and end_rehearsal(), and times only rehearse().
  virtual void begin_rehearsal() {}
  virtual void rehearse(int candidate) = 0;
  // Frees the scratch memory, and keeps up to `samples` of its values for compare().
  virtual void end_rehearsal(int64_t /*samples*/) {}
  // Compares those values with the result of `server`. If run() has not been called yet, this
  // rehearses `server` to get that result.
  virtual Comparison compare(int server) = 0;

  // Whether run() overwrites an operand. Rehearsals then work on a copy of a part of the operands,
  // their times can be compared only with each other, and compare() must come before run().
  virtual bool in_place() { return false; }

  // A call that only queues its work is timed by its device. The selector puts start_clock() and
  // stop_clock() around the work, and reads the outcome from the receipt during a later call.
  virtual bool is_queued() { return false; }
  virtual bool may_measure() { return true; }
  virtual void start_clock() {}
  virtual std::unique_ptr<Receipt> stop_clock() { return nullptr; }

 protected:
  ~Call() = default;
};

}  // namespace cliffless
