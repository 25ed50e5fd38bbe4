#pragma once

#include <array>
#include <span>

#include "select/compare.h"
#include "select/op.h"

namespace cliffless {

// The contest between the candidates for one bucket of problems. It holds no clock and runs
// nothing, and one thread uses it at a time.
//
// One candidate, the server, computes every result that the program receives. The others are
// rehearsed, one after another: first to check their results, and then to time them. A share of
// the time that calls take becomes credit, which pays for that.
//
// Sizes vary within a bucket, so times are divided by a `scale`, the size of the call at hand.
class Contest {
 public:
  struct Trial {
    int challenger = kNoCandidate;
    bool checks = false;  // its result is to be compared with the server's
  };

  // `estimates` has seconds for each candidate, and kNever for those that cannot run.
  Contest(std::span<const double> estimates, double scale, int server);

  bool is_over() const;
  // The fastest of the candidates that were found right so far.
  int best() const { return best_; }
  // Whether best() should take over now. It may do so only once, so it waits for close rivals.
  bool wants_change() const;
  // The server's results are wrong.
  bool must_change() const { return candidates_[server_].state == State::kOut; }
  // False if results disagreed, which may be due to this program's data alone.
  bool worth_storing() const { return !disputed_; }
  bool had_trials() const { return has_tried_; }
  // The typical time of a call; 0 if it was not measured.
  double seconds(int candidate, double scale) const;

  // What to rehearse in this call, if anything. A timed trial takes `runs` runs.
  Trial next(double scale, int runs);

  // The server's time for a call without a trial. It was `cold` if it had to fault memory in.
  void served(double seconds, double scale, bool cold = false);
  // Its time right after a trial. The trial has warmed the caches, so this counts only while there
  // are too few others to outvote one that was slow by chance.
  void served_after_trial(double seconds, double scale);
  // The server served a call that was not timed.
  void earn(double scale);
  // For calls whose timing has a cost: whether to time the server in this one.
  bool wants_sample();
  // Adds credit that no call has earned. Negative amounts pay for trials.
  void fund(double seconds) { credit_ += seconds; }

  // A challenger's first run, which includes its start-up cost, as a multiple of the server's time.
  void checked(int challenger, Comparison::Verdict verdict, double ratio, double scale);
  // A later run.
  void timed(int challenger, double ratio, double scale);
  // Its trial could not run yet. It is due again once the credit for it has been earned anew.
  void postpone();
  // The challenger failed, or cannot run a problem of this bucket.
  void withdraw(int challenger);
  // best() serves from now on.
  void changed();

 private:
  // The last few measurements of one quantity.
  class Window {
   public:
    static constexpr int kSize = 7;

    void add(double value) { values_[count_++ % kSize] = value; }
    void multiply(double factor);
    int count() const { return count_; }
    // 0 gives the least, and 1 the most.
    double ranked(double fraction) const;
    double median() const { return ranked(0.5); }

   private:
    int count_ = 0;
    std::array<double, kSize> values_{};
  };

  enum class State : uint8_t { kOut, kUntried, kRacing, kTimed };
  struct Candidate {
    State state = State::kOut;
    double estimate = kNever;
    Window ratios;  // to the server's time at that moment, which cancels a drifting machine
  };

  double ratio_of(int candidate) const;
  bool is_suspect() const;
  int next_challenger();
  void judge(int challenger, double scale);
  void dismiss(int candidate);

  std::array<Candidate, kMaxCandidates> candidates_{};
  int server_, best_;
  Window pace_;          // the server's times
  int calls_ = 0;        // that were timed, cold ones too
  bool rested_ = false;  // the server was timed since the last trial
  bool has_tried_ = false;
  bool disputed_ = false;
  int unsampled_ = 0;
  double credit_ = 0;  // seconds
};

}  // namespace cliffless
