// One call of an op, as the host presents it to the selector.
#pragma once

#include <memory>
#include <optional>

#include "select/op.h"

namespace cliffless {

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
  // Comes before run() if trial() or rehearse() may follow, which need the inputs as they are now.
  virtual void expect_trial() {}
  // Computes the result that the program receives.
  virtual void run(int candidate) = 0;
  // After run(): computes it again without side effects, and says whether the two agree.
  virtual bool trial(int candidate) = 0;
  // The same without comparing, so that it can be timed.
  virtual void rehearse(int candidate) = 0;
  // Like a trial of stock, but it says how far apart the two are. Nothing if it cannot.
  virtual std::optional<double> audit() { return std::nullopt; }

  // A call that only queues its work is timed by its device. The selector brackets run() or trial()
  // with the clock, and takes the outcome from the receipt at some later call.
  virtual bool is_queued() { return false; }
  virtual bool may_measure() { return true; }
  virtual void start_clock() {}
  virtual std::unique_ptr<Receipt> stop_clock() { return nullptr; }

 protected:
  ~Call() = default;
};

}  // namespace cliffless
