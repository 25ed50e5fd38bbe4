#pragma once

#include <array>
#include <span>

#include "select/op.h"

namespace cliffless {

// The contest between the candidates for one bucket of problems. It holds no clock and runs
// nothing.
//
// The estimates name a first leader. A share of the time that calls take becomes credit, which pays
// for looking at the others. Each challenger first runs once into scratch outputs, which checks its
// result and absorbs its start-up cost. After that it serves real calls in turn with the leader:
// that times it with the caches as the program leaves them, and costs only the difference.
//
// Sizes vary within a bucket, so times are divided by a `scale`, the cost of the call at hand.
class Plan {
 public:
  struct Step {
    int serve = kStock;
    int trial = kNoCandidate;  // to be run afterwards, into scratch outputs
  };

  // `estimates` has seconds for each candidate, kNever for those that cannot run.
  Plan(std::span<const double> estimates, double scale);
  // A contest that was decided earlier.
  explicit Plan(int winner) : leader_(winner), settled_(true) {}

  // The best estimate, but stock unless that is clearly better.
  static int first_choice(std::span<const double> estimates);

  int leader() const { return leader_; }
  bool settled() const { return settled_; }
  // False if results disagreed, which may be due to this program's data alone.
  bool worth_storing() const { return !disputed_; }
  // The typical time of a warm call; 0 before there is one.
  double seconds(int candidate, double scale) const;

  // Adds credit that no call has earned.
  void fund(double seconds) { credit_ += seconds; }

  Step next(double scale);
  void served(int candidate, double seconds, double scale);
  // `agreed` says whether its result was that of `against`.
  void tried(int candidate, int against, bool agreed, double seconds, double scale);
  // Its trial could not run yet. It is due again once the credit for it has been earned anew.
  void postpone(int candidate);
  // The leader served a call that was not timed.
  void earn(double scale);
  // For a call whose timing has a cost: whether this one, which only the leader has part in, is
  // worth it.
  bool wants_sample();
  // The candidate failed, or cannot run a problem of this bucket.
  void withdraw(int candidate);

 private:
  static constexpr int kWindow = 7;

  enum class State { kOut, kUntried, kOnTrial, kRunning };
  struct Candidate {
    State state = State::kOut;
    bool warm = false;
    int turns = 0;    // real calls served as a challenger
    int samples = 0;  // of which `recent` has the last kWindow
    double estimate = kNever;
    std::array<double, kWindow> recent{};

    double ranked(double fraction) const;
    double median() const { return ranked(0.5); }
  };

  int best_untried();
  void judge(int challenger);
  void settle_if_done();

  std::array<Candidate, kMaxCandidates> candidates_{};
  int leader_ = kStock;
  bool settled_ = false;
  bool disputed_ = false;
  bool leader_served_last_ = false;
  int unsampled_ = 0;
  double credit_ = 0;  // seconds
};

}  // namespace cliffless
