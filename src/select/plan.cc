#include "select/plan.h"

#include <algorithm>

namespace cliffless {
namespace {

// Ours goes first only if its estimate is below this share of stock's.
constexpr double kSureRatio = 0.85;

// The share of elapsed time that trials may use. While stock leads, nothing has been saved to pay
// for them, so they must fit inside the 5% by which we may be slower.
constexpr double kTrialShare = 0.1;
constexpr double kTrialShareOfStock = 0.04;

// A candidate expected to be this many times slower than the leader is not tried.
constexpr double kAbsurdRatio = 3;
constexpr double kAbsurdRatioOfStock = 8;

// A first run also builds tables and compares results; stock may generate code.
constexpr double kFirstRunSeconds = 50e-6;
constexpr double kFirstRunSecondsOfStock = 500e-6;
// No start-up cost explains being this far behind.
constexpr double kLongestStartUp = 30e-3;

// A challenger leaves when its best time is this far behind the leader after 1, 2, 3+ samples.
constexpr double kLosingRatio[] = {1.8, 1.25, 1.1};

}  // namespace

double Plan::Candidate::ranked(double fraction) const {
  auto sorted = recent;
  const int count = std::min(samples, kWindow);
  const auto nth = sorted.begin() + static_cast<int>(fraction * (count - 1));
  std::nth_element(sorted.begin(), nth, sorted.begin() + count);
  return *nth;
}

int Plan::first_choice(std::span<const double> estimates) {
  const auto best = std::min_element(estimates.begin(), estimates.end());
  return *best < kSureRatio * estimates[kStock] ? static_cast<int>(best - estimates.begin())
                                                : kStock;
}

Plan::Plan(std::span<const double> estimates, double scale) : leader_(first_choice(estimates)) {
  for (size_t i = 0; i < estimates.size(); ++i) {
    candidates_[i].estimate = estimates[i] / scale;
    if (estimates[i] < kNever) candidates_[i].state = State::kUntried;
  }
  candidates_[leader_].state = State::kRunning;
  settle_if_done();
}

double Plan::seconds(int candidate, double scale) const {
  return candidates_[candidate].samples > 0 ? candidates_[candidate].median() * scale : 0;
}

Plan::Step Plan::next(double scale) {
  Step step{leader_};
  if (settled_ || !leader_served_last_ || credit_ <= 0 || candidates_[leader_].samples < 2) {
    return step;
  }
  const double pace = candidates_[leader_].median();

  // Contests under way finish first; the challenger with the fewest turns goes next.
  int challenger = kNoCandidate;
  for (int i = 0; i < kMaxCandidates; ++i) {
    if (i == leader_ || candidates_[i].state != State::kRunning) continue;
    if (challenger < 0 || candidates_[i].turns < candidates_[challenger].turns) challenger = i;
  }
  if (challenger >= 0) {
    const Candidate& c = candidates_[challenger];
    const double expected = c.samples > 0 ? c.median() : std::min(c.estimate, kAbsurdRatio * pace);
    if (credit_ >= (expected - pace) * scale) step.serve = challenger;
    return step;
  }

  const int untried = best_untried();
  if (untried >= 0 &&
      credit_ >= std::max(pace, candidates_[untried].estimate) * scale +
                     (untried == kStock ? kFirstRunSecondsOfStock : kFirstRunSeconds)) {
    candidates_[untried].state = State::kOnTrial;
    step.trial = untried;
  }
  return step;
}

int Plan::best_untried() {
  // Measured against the leader's real time too, which exposes a cliff that no estimate knows.
  const double pace = std::max(candidates_[leader_].median(), candidates_[leader_].estimate);
  int best = kNoCandidate;
  for (int i = 0; i < kMaxCandidates; ++i) {
    Candidate& c = candidates_[i];
    if (c.state == State::kOnTrial) return kNoCandidate;  // on another thread
    if (c.state != State::kUntried) continue;
    if (c.estimate > pace * (i == kStock ? kAbsurdRatioOfStock : kAbsurdRatio)) {
      c.state = State::kOut;
    } else if (best < 0 || c.estimate < candidates_[best].estimate) {
      best = i;
    }
  }
  settle_if_done();
  return best;
}

void Plan::served(int candidate, double seconds, double scale) {
  if (settled_) return;
  Candidate& c = candidates_[candidate];
  if (c.warm) c.recent[c.samples++ % kWindow] = seconds / scale;
  c.warm = true;
  leader_served_last_ = candidate == leader_;
  if (candidate == leader_) {
    credit_ += seconds * (leader_ == kStock ? kTrialShareOfStock : kTrialShare);
  } else if (c.state == State::kRunning && c.samples > 0 && candidates_[leader_].samples > 0) {
    credit_ -= std::max(0.0, seconds - candidates_[leader_].median() * scale);
    ++c.turns;
    judge(candidate);
  }
}

void Plan::judge(int challenger) {
  Candidate& c = candidates_[challenger];
  const Candidate& leader = candidates_[leader_];
  // Stock wins a tie, and a newcomer needs a margin that noise rarely gives.
  const double margin = challenger == kStock ? 1.0 : 0.96;
  const bool far_ahead = c.ranked(1) < 0.7 * leader.ranked(0);
  if (far_ahead || (c.samples >= 3 && c.median() < margin * leader.median())) {
    if (far_ahead) candidates_[leader_].state = State::kOut;
    leader_ = challenger;
  } else if (c.turns >= kWindow ||
             c.ranked(0) > leader.median() * kLosingRatio[std::min(c.samples, 3) - 1]) {
    c.state = State::kOut;
  }
  settle_if_done();
}

void Plan::tried(int candidate, int against, bool agreed, double seconds, double scale) {
  credit_ -= seconds;
  Candidate& c = candidates_[candidate];
  c.warm = true;
  c.state = State::kRunning;
  if (!agreed) {
    disputed_ = true;
    withdraw(candidate == kStock ? against : candidate);  // stock is the authority
  } else if (seconds > 2 * this->seconds(leader_, scale) + kLongestStartUp) {
    withdraw(candidate);
  }
}

void Plan::postpone(int candidate) {
  candidates_[candidate].state = State::kUntried;
  credit_ = std::min(credit_, 0.0);
}

void Plan::earn(double scale) {
  credit_ += seconds(leader_, scale) * (leader_ == kStock ? kTrialShareOfStock : kTrialShare);
}

bool Plan::wants_sample() {
  return !leader_served_last_ || candidates_[leader_].samples < 3 || ++unsampled_ % 16 == 0;
}

void Plan::withdraw(int candidate) {
  candidates_[candidate].state = State::kOut;
  if (candidate == leader_) {
    leader_ = kStock;
    candidates_[kStock].state = State::kRunning;
  }
  settle_if_done();
}

void Plan::settle_if_done() {
  const auto active = [](const Candidate& c) { return c.state != State::kOut; };
  settled_ = std::count_if(candidates_.begin(), candidates_.end(), active) <= 1;
}

}  // namespace cliffless
