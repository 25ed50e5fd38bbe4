#pragma once

#include <functional>

#include "select/plan.h"

namespace cliffless {

// Seconds since any fixed moment.
using Clock = double (*)();

struct Served {
  int candidate = kStock;  // the one that ran
  double seconds = 0;
};

// Computes the program's result. Stock takes over if `candidate` refuses the problem, finds no
// memory for its workspace, or cannot use its device.
Served serve_with(const OpInfo& op, const Key& key, Call& call, int candidate, Clock clock);

// Handles one call while its plan's contest is undecided: runs a trial if one is due, computes the
// result, and reports the times to the contest. The caller must have set the plan's `busy`.
//
// A challenger runs before the server. That way it finds the caches as the program left them, and
// its scratch memory is freed before the server allocates.
class Round {
 public:
  Round(Plan& plan, const Key& key, Call& call, double scale, Clock clock)
      : plan_(plan),
        contest_(plan.race->contest),
        key_(key),
        call_(call),
        scale_(scale),
        clock_(clock) {}

  // With `tuning`, runs all remaining trials before computing the result, whatever they cost.
  Served play(bool tuning);

 private:
  using Use = std::function<void(Outcome)>;

  bool collect();
  void hand_over();
  void tune();
  bool is_paired() const;

  Served serve(bool timed);
  Served serve_and_check(int challenger);
  void time(int challenger);

  bool attempt(int challenger, FunctionRef<void()> trial);
  void rehearse(int candidate, int64_t samples, Use use);
  double rehearsal_seconds(int candidate);
  void deliver(std::unique_ptr<Receipt> receipt, Outcome outcome, Use use);

  Plan& plan_;
  Contest& contest_;
  const Key& key_;
  Call& call_;
  const double scale_;
  const Clock clock_;
  bool tuning_ = false;
};

}  // namespace cliffless
