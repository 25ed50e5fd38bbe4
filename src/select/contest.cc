#include "select/contest.h"

#include <algorithm>

namespace cliffless {
namespace {

// The share of elapsed time that trials may use. While stock serves, nothing has been saved to pay
// for them, so they must fit inside the 5% by which we may be slower.
constexpr double kTrialShare = 0.1;
constexpr double kTrialShareOfStock = 0.04;

// A candidate expected to be this many times slower than the best so far is not tried.
constexpr double kAbsurdRatio = 1.8;
constexpr double kAbsurdRatioOfStock = 8;
// The best so far does not take over while an untried estimate is within this ratio of its own.
constexpr double kCloseRatio = 1.15;

// Stock does not wait for credit or for rivals once its time is below this share of the server's.
constexpr double kFarAheadRatioOfStock = 0.85;

// Stock is taken to have met a cliff if it takes this many times a challenger's estimate.
constexpr double kCliffRatio = 5;

constexpr int kMostColdCalls = 6;

// A first run also builds tables and compares results; stock may generate code.
constexpr double kFirstRunSeconds = 50e-6;
constexpr double kFirstRunSecondsOfStock = 300e-6;
// A first run that is further behind than this is not just slow to start, and gets no second run.
constexpr double kLongestStartUp = 0.3e-3;
constexpr double kLongestStartUpOfStock = 30e-3;

// A challenger loses if even its fastest run takes this multiple of the best candidate's time,
// after 1, 2, and 3 or more samples.
constexpr double kLosingRatio[] = {1.3, 1.1, 1.03};
// It wins early if even its slowest run is below this multiple, after 1 and 2 samples.
constexpr double kWinningRatio[] = {0.55, 0.8};

// Credit grows faster while a challenger's time is below this share of the server's.
constexpr double kClearLead = 0.9;

// Seconds that a change must save in each call, to be worth changing the last bits of results.
constexpr double kLeastGain = 1.5e-6;
// Calls that are shorter than this have no contest.
constexpr double kShortestCall = 5e-6;

}  // namespace

void Contest::Window::multiply(double factor) {
  for (double& value : values_) value *= factor;
}

double Contest::Window::ranked(double fraction) const {
  if (count_ == 0) return 0;
  auto sorted = values_;
  const int count = std::min(count_, kSize);
  const auto nth = sorted.begin() + static_cast<int>(fraction * (count - 1));
  std::nth_element(sorted.begin(), nth, sorted.begin() + count);
  return *nth;
}

Contest::Contest(std::span<const double> estimates, double scale, int server)
    : server_(server), best_(server) {
  for (size_t i = 0; i < estimates.size(); ++i) {
    candidates_[i].estimate = estimates[i] / scale;
    if (estimates[i] < kNever) candidates_[i].state = State::kUntried;
  }
  candidates_[server].state = State::kTimed;
}

bool Contest::is_over() const {
  return std::ranges::none_of(candidates_, [](const Candidate& c) {
    return c.state == State::kUntried || c.state == State::kRacing;
  });
}

bool Contest::wants_change() const {
  if (best_ == server_) return false;
  if (must_change() || is_over()) return true;
  // Being slower than stock is worse than missing a gain.
  if (best_ == kStock) return ratio_of(kStock) < kFarAheadRatioOfStock;
  for (int i = 0; i < kMaxCandidates; ++i) {
    const Candidate& c = candidates_[i];
    if (c.state == State::kRacing) return false;
    if (c.state != State::kUntried) continue;
    if (c.estimate < (i == kStock ? ratio_of(best_) * pace_.median()
                                  : kCloseRatio * candidates_[best_].estimate)) {
      return false;
    }
  }
  return true;
}

double Contest::ratio_of(int candidate) const {
  return candidate == server_ ? 1 : candidates_[candidate].ratios.median();
}

double Contest::seconds(int candidate, double scale) const {
  return ratio_of(candidate) * pace_.median() * scale;
}

// Whether choosing ours over stock looks like a mistake: even our fastest call took longer than
// stock's estimate, or stock's trials so far are well ahead.
bool Contest::is_suspect() const {
  const Candidate& stock = candidates_[kStock];
  if (server_ == kStock || best_ != server_) return false;
  if (stock.state == State::kRacing)
    return stock.ratios.count() > 0 && ratio_of(kStock) < kFarAheadRatioOfStock;
  return stock.state == State::kUntried && pace_.ranked(0) > stock.estimate;
}

int Contest::next_challenger() {
  // If the best candidate is slower than estimated, its measured time sets the bar for the others.
  const double best = std::max(ratio_of(best_) * pace_.median(), candidates_[best_].estimate);
  int untried = kNoCandidate;
  for (int i = 0; i < kMaxCandidates; ++i) {
    Candidate& c = candidates_[i];
    if (c.state == State::kRacing) return i;
    if (c.state != State::kUntried) continue;
    if (c.estimate > best * (i == kStock ? kAbsurdRatioOfStock : kAbsurdRatio)) {
      c.state = State::kOut;
    } else if (untried == kNoCandidate || c.estimate < candidates_[untried].estimate) {
      untried = i;
    }
  }
  return untried;
}

Contest::Trial Contest::next(double scale, int runs) {
  if (!rested_ || must_change()) return {};
  const bool urgent = is_suspect();
  const int challenger = urgent ? kStock : next_challenger();
  if (challenger == kNoCandidate) return {};

  const Candidate& c = candidates_[challenger];
  const bool checks = c.state == State::kUntried;
  const double pace = pace_.median() * scale;
  double cost = runs * (c.ratios.count() > 0 ? ratio_of(challenger) : 1) * pace;
  if (checks) {
    // A server that is far behind the challenger's estimate may have met a cliff.
    const double estimate = c.estimate * scale;
    cost = std::clamp(pace, estimate, 2 * estimate) +
           (challenger == kStock ? kFirstRunSecondsOfStock : kFirstRunSeconds);
  }
  // Two trials need no credit: an urgent one, unless calls are too short to repay its first run,
  // and the first one when stock is far slower than the challenger's estimate.
  const bool cliff = server_ == kStock && !has_tried_ &&
                     pace > kCliffRatio * (c.estimate * scale + kFirstRunSeconds);
  if (credit_ < cost && !cliff && !(urgent && (!checks || pace > kFirstRunSeconds))) return {};
  has_tried_ = true;
  rested_ = false;
  return {challenger, checks};
}

void Contest::served_after_trial(double seconds, double scale) {
  if (pace_.count() < 3 && seconds / scale < pace_.ranked(0)) pace_.add(seconds / scale);
}

void Contest::served(double seconds, double scale, bool cold) {
  // The first call and early cold ones are not typical. If calls stay cold, their times do count.
  if (++calls_ == 1 || (cold && calls_ <= kMostColdCalls)) {
    credit_ += seconds * kTrialShareOfStock;
    return;
  }
  pace_.add(seconds / scale);
  rested_ = true;
  earn(scale);
  if (pace_.median() * scale >= kShortestCall) return;
  for (int i = 0; i < kMaxCandidates; ++i) {
    if (i != server_ && i != best_) candidates_[i].state = State::kOut;
  }
}

void Contest::earn(double scale) {
  const double share = server_ == kStock ? kTrialShareOfStock : kTrialShare;
  // While a faster candidate waits, every call loses the difference. Ending the contest stops that.
  double lead = 0;
  for (const Candidate& c : candidates_) {
    if (c.state != State::kOut && c.ratios.count() > 0 && &c != &candidates_[server_])
      lead = std::max(lead, kClearLead - c.ratios.median());
  }
  credit_ += (share + 2 * lead) * pace_.median() * scale;
}

bool Contest::wants_sample() { return !rested_ || pace_.count() < 3 || ++unsampled_ % 16 == 0; }

void Contest::checked(int challenger, Comparison::Verdict verdict, double ratio, double scale) {
  using enum Comparison::Verdict;
  Candidate& c = candidates_[challenger];
  if (verdict != kAgree) {
    disputed_ = true;
    // Where the reference cannot decide, stock is the authority.
    if (verdict == kChallengerWrong || (verdict == kUndecided && challenger != kStock))
      return dismiss(challenger);
    candidates_[server_].state = State::kOut;
    c.state = State::kTimed;
    c.ratios.add(ratio);
    best_ = challenger;
    return;
  }
  c.state = State::kRacing;
  const double best = ratio_of(best_);
  if (ratio < best) return timed(challenger, ratio, scale);
  // A second run is needed only if start-up may explain the first, and the estimate gives hope.
  const double behind = (ratio - kLosingRatio[1] * best) * pace_.median() * scale;
  const bool hopeless =
      std::min(ratio / best, c.estimate / candidates_[best_].estimate) > kAbsurdRatio;
  if (hopeless || behind > (challenger == kStock ? kLongestStartUpOfStock : kLongestStartUp)) {
    c.ratios.add(ratio);
    c.state = State::kTimed;
  }
}

void Contest::timed(int challenger, double ratio, double scale) {
  Candidate& c = candidates_[challenger];
  c.ratios.add(ratio);
  if (c.state != State::kRacing) return;
  const double best = ratio_of(best_);
  const int samples = c.ratios.count();
  // To replace the best so far, a challenger must lead by more than timing noise usually does.
  const double margin = challenger == kStock ? 0.98 : 0.96;
  const bool ahead = samples < 3 ? c.ratios.ranked(1) < kWinningRatio[samples - 1] * best
                                 : c.ratios.median() < margin * best;
  if (ahead && (1 - c.ratios.median()) * pace_.median() * scale >= kLeastGain) {
    best_ = challenger;
  } else if (samples < 5 && c.ratios.ranked(0) < kLosingRatio[std::min(samples, 3) - 1] * best) {
    return;
  }
  c.state = State::kTimed;
}

void Contest::postpone() { credit_ = std::min(credit_, 0.0); }

void Contest::withdraw(int challenger) {
  if (challenger != server_) dismiss(challenger);
}

void Contest::dismiss(int candidate) {
  candidates_[candidate].state = State::kOut;
  if (best_ == candidate) best_ = must_change() ? kStock : server_;
}

void Contest::changed() {
  const double ratio = ratio_of(best_);
  candidates_[server_].ratios = {};
  candidates_[server_].ratios.add(1);
  server_ = best_;
  candidates_[server_].state = State::kTimed;
  if (ratio <= 0) return;
  for (Candidate& c : candidates_) c.ratios.multiply(1 / ratio);
  const double pace = pace_.median() * ratio;
  pace_ = {};
  pace_.add(pace);
  credit_ = std::min(credit_, 0.0);
}

}  // namespace cliffless
