#pragma once

#include <array>
#include <span>

#include "select/compare.h"
#include "select/op.h"

namespace cliffless {

// Finds the fastest correct candidate for one plan. It only keeps the score: the caller runs and
// times the candidates. One thread uses it at a time.
//
// One candidate, the server, computes every result that the program receives. The others, the
// challengers, get trials into scratch memory: first to check their results, then to time them.
// Trials are paid for with credit, which is a share of the time that the program's calls take.
// "Stock" is the host's own kernel.
//
// A plan's calls vary in size, so times are divided by `scale`, the call's lowest estimate.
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
  // Whether best() should take over now. The server changes only once, so this stays false while a
  // challenger that might beat best() is still to be timed.
  bool wants_change() const;
  // The server's results are wrong.
  bool must_change() const { return candidates_[server_].state == State::kOut; }
  // False if results disagreed, which may be due to this program's data alone.
  bool worth_storing() const { return !disputed_; }
  bool had_trials() const { return has_tried_; }
  // The typical time of a call; 0 if it was not measured.
  double seconds(int candidate, double scale) const;

  // The trial to run in this call, if any. `runs` is how many kernel runs a timed trial costs.
  Trial next(double scale, int runs);

  // The server's time for a call without a trial. It was `cold` if it had to fault memory in.
  void served(double seconds, double scale, bool cold = false);
  // The server's time right after a trial, which has warmed the caches and so flatters it. It is
  // used only while there are under three samples, when one slow sample could skew the median.
  void served_after_trial(double seconds, double scale);
  // Adds the credit for a call that was not timed.
  void earn(double scale);
  // Whether to time the server in this call. For devices, where timing itself has a cost.
  bool wants_sample();
  // Adds credit that no call has earned. Negative amounts pay for trials.
  void fund(double seconds) { credit_ += seconds; }

  // Records a challenger's first run. `ratio` is its time, with start-up, over the server's.
  void checked(int challenger, Comparison::Verdict verdict, double ratio, double scale);
  // Records a later run.
  void timed(int challenger, double ratio, double scale);
  // The challenger was not ready to run. Drops the credit, so that the next attempt comes later.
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
    // The quantile: 0 gives the smallest value, and 1 the largest.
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
    Window ratios;  // its times over the server's at that moment, so machine drift cancels
  };

  double ratio_of(int candidate) const;
  bool is_suspect() const;
  int next_challenger();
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
