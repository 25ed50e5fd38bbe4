#include "select/round.h"

#include <algorithm>
#include <new>
#include <utility>

#include "core/log.h"
#include "core/pool.h"

namespace cliffless {
namespace {

using Verdict = Comparison::Verdict;

// One run that is shorter than this mostly times the cold code of a candidate that has not run for
// a while.
constexpr double kShortSeconds = 60e-6;
// Each of the two runs once to warm up, and once to be timed.
constexpr int kPairedRuns = 4;

void report(const Plan& plan, const Key& key, int server, int challenger, Verdict verdict) {
  if (verdict == Verdict::kAgree) return;
  const auto& names = plan.op.candidates;
  const int wrong = verdict == Verdict::kServerWrong       ? server
                    : verdict == Verdict::kChallengerWrong ? challenger
                                                           : kNoCandidate;
  if (verbose()) {
    note(key.text() + ": " + names[challenger] + " disagrees with " + names[server] +
         (wrong == kNoCandidate ? "" : std::string(", and ") + names[wrong] + " is wrong"));
  }
  static std::atomic<bool> warned{false};
  if (wrong == kStock && !warned.exchange(true)) {
    warn("PyTorch's own kernel is far from the float64 result for `" + key.text() +
         "`. Cliffless's is right, so results differ from PyTorch's there.");
  }
}

}  // namespace

Served serve_with(const OpInfo& op, const Key& key, Call& call, int candidate, Clock clock) {
  // A plan may have been made for a similar problem, and not for this one.
  if (const Refusal reason = call.refusal(candidate)) {
    if (verbose()) note(key.text() + ": " + op.candidates[candidate] + " refused: " + reason);
    candidate = kStock;
  }
  double start = 0;
  try {
    call.prepare(candidate);
    start = clock();
    call.run(candidate);
    return {candidate, clock() - start};
  } catch (const std::bad_alloc&) {
    if (candidate == kStock) throw;
  } catch (const Unavailable&) {
    if (candidate == kStock) throw;
  }
  start = clock();
  call.run(kStock);
  return {kStock, clock() - start};
}

Served Round::play(bool tuning) {
  tuning_ = tuning;
  if (tuning) contest_.fund(kNever);
  const bool may_measure = collect() && call_.may_measure();
  if (tuning && !call_.is_queued()) tune();
  hand_over();
  // A graph from before the change is still with the first server.
  const bool current = plan_.handover.server(call_) == plan_.handover.current();
  if (!may_measure || !current || contest_.is_over()) return serve(false);

  const Contest::Trial trial = contest_.next(scale_, is_paired() ? kPairedRuns : 1);
  if (trial.challenger == kNoCandidate) return serve(!call_.is_queued() || contest_.wants_sample());
  if (trial.checks) return serve_and_check(trial.challenger);
  time(trial.challenger);
  return serve(false);
}

// Returns whether no outcome is still to come.
bool Round::collect() {
  for (auto& awaited = plan_.race->awaited; !awaited.empty(); awaited.pop_front()) {
    const std::optional<Outcome> outcome = awaited.front().receipt->poll();
    if (!outcome) return false;
    awaited.front().use(*outcome);
  }
  return true;
}

void Round::hand_over() {
  const Pass pass = call_.pass();
  if (contest_.wants_change()) {
    if (plan_.handover.try_change(contest_.best(), pass)) {
      contest_.changed();
    } else if (contest_.must_change() && plan_.handover.has_changed()) {
      plan_.handover.overrule(contest_.best());
      contest_.changed();
    }
  }
  plan_.handover.note(pass);
}

// The server has no result yet, so it is rehearsed too.
void Round::tune() {
  const int server = plan_.handover.current();
  // No contest needs this many steps, but a trial may be postponed for ever.
  for (int step = 0; step < 1000 && !contest_.is_over(); ++step) {
    if (!attempt(server, [&] { contest_.served(rehearsal_seconds(server), scale_); })) return;
    const auto [challenger, checks] = contest_.next(scale_, 1);
    if (challenger == kNoCandidate) continue;
    if (!checks) {
      time(challenger);
      continue;
    }
    attempt(challenger, [&, challenger = challenger] {
      double ratio = 0;
      rehearse(challenger, Sample::kUsualSize,
               [&](Outcome first) { ratio = first.seconds / contest_.seconds(server, scale_); });
      const Verdict verdict = call_.compare(server).verdict;
      report(plan_, key_, server, challenger, verdict);
      contest_.checked(challenger, verdict, ratio, scale_);
    });
  }
}

// Whether a challenger is timed against a rehearsal of the server, and not against its real calls.
bool Round::is_paired() const {
  if (call_.is_queued()) return false;
  return tuning_ || call_.in_place() ||
         contest_.seconds(plan_.handover.current(), scale_) < kShortSeconds;
}

Served Round::serve(bool timed) {
  const int server = plan_.handover.server(call_);
  const int64_t fresh_blocks = Pool::global().fresh_blocks();
  if (timed) call_.start_clock();
  const Served served = serve_with(plan_.op, key_, call_, server, clock_);
  if (!timed) {
    contest_.earn(scale_);
    return served;
  }
  std::unique_ptr<Receipt> receipt = call_.stop_clock();
  if (served.candidate != server) return served;
  const bool cold = !call_.is_queued() && Pool::global().fresh_blocks() != fresh_blocks;
  deliver(std::move(receipt), {served.seconds},
          [&contest = contest_, scale = scale_, cold](Outcome outcome) {
            if (outcome.seconds > 0) contest.served(outcome.seconds, scale, cold);
          });
  return served;
}

Served Round::serve_and_check(int challenger) {
  const int server = plan_.handover.current();
  const auto first = std::make_shared<Outcome>();
  const auto compare = [&] {
    call_.start_clock();
    const double start = clock_();
    const Verdict found = call_.compare(server).verdict;
    contest_.fund(start - clock_());
    // A time on a part of the operands says nothing beside the server's on all of them.
    deliver(
        call_.stop_clock(), {0, true},
        [=, &plan = plan_, key = key_, scale = scale_, whole = !call_.in_place()](Outcome device) {
          Contest& contest = plan.race->contest;
          const Verdict verdict = device.agreed ? found : Verdict::kUndecided;
          const double ratio = first->seconds / contest.seconds(server, scale);
          report(plan, key, server, challenger, verdict);
          contest.checked(challenger, verdict, whole && ratio > 0 ? ratio : 1, scale);
        });
  };
  const bool rehearsed = attempt(challenger, [&] {
    rehearse(challenger, Sample::kUsualSize, [first](Outcome outcome) { *first = outcome; });
    if (call_.in_place()) compare();
  });
  const Served served = serve(false);
  if (!rehearsed || call_.in_place() || served.candidate != server) return served;
  if (!call_.is_queued()) contest_.served_after_trial(served.seconds, scale_);
  attempt(challenger, compare);
  return served;
}

void Round::time(int challenger) {
  const int server = plan_.handover.current();
  attempt(challenger, [&] {
    if (is_paired()) {
      const double seconds = rehearsal_seconds(challenger);
      return contest_.timed(challenger, seconds / rehearsal_seconds(server), scale_);
    }
    rehearse(challenger, 0, [=, &contest = contest_, scale = scale_](Outcome outcome) {
      if (outcome.seconds == 0) return contest.withdraw(challenger);
      contest.timed(challenger, outcome.seconds / contest.seconds(server, scale), scale);
    });
  });
}

// Returns whether the trial ran. The program never hears of its failure.
bool Round::attempt(int challenger, FunctionRef<void()> trial) {
  Refusal failure = call_.refusal(challenger);
  try {
    if (failure == nullptr) {
      trial();
      return true;
    }
  } catch (const NotReady&) {
    contest_.postpone();
    return false;
  } catch (const std::exception&) {
    failure = "its trial failed";
  }
  if (verbose())
    note(key_.text() + ": " + plan_.op.candidates[challenger] + " refused: " + failure);
  contest_.withdraw(challenger);
  return false;
}

void Round::rehearse(int candidate, int64_t samples, Use use) {
  const double begun = clock_();
  call_.prepare(candidate);
  call_.begin_rehearsal();
  call_.start_clock();
  const double start = clock_();
  call_.rehearse(candidate);
  const double seconds = clock_() - start;
  std::unique_ptr<Receipt> receipt = call_.stop_clock();
  call_.end_rehearsal(samples);
  const double overhead = clock_() - begun - seconds;
  deliver(std::move(receipt), {seconds},
          [overhead, &contest = contest_, use = std::move(use)](Outcome outcome) {
            contest.fund(-outcome.seconds - overhead);
            use(outcome);
          });
}

// With warm code and caches. Tuning has the time to repeat a short call.
double Round::rehearsal_seconds(int candidate) {
  constexpr double kEnoughSeconds = 4e-3;
  std::array<double, 16> times{};
  const auto last = tuning_ ? times.end() : times.begin() + kPairedRuns / 2;
  auto end = times.begin();
  for (double total = 0; end != last && total < kEnoughSeconds; total += *end++)
    rehearse(candidate, 0, [&](Outcome outcome) { *end = outcome.seconds; });
  std::sort(times.begin(), end);
  return std::max(times[(end - times.begin() - 1) / 2], 1e-9);
}

// Uses the outcome now, or when the receipt has one.
void Round::deliver(std::unique_ptr<Receipt> receipt, Outcome outcome, Use use) {
  if (receipt == nullptr) return use(outcome);
  plan_.race->awaited.push_back({std::move(receipt), std::move(use)});
}

}  // namespace cliffless
