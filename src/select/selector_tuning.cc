// A whole contest inside one call, for `cliffless tune`.
#include <algorithm>

#include "select/selector.h"

namespace cliffless {
namespace {

// A short call that follows another candidate's mostly times the caches and the threads that it
// finds cold, so it is repeated.
double steady_rehearsal(Call& call, int candidate, Selector::Clock clock) {
  constexpr double kEnoughSeconds = 4e-3;
  std::array<double, 16> times{};
  auto end = times.begin();
  for (double total = 0; end != times.end() && total < kEnoughSeconds; total += *end++) {
    const double start = clock();
    call.rehearse(candidate);
    *end = clock() - start;
  }
  std::sort(times.begin(), end);
  return times[(end - times.begin() - 1) / 2];
}

}  // namespace

void Selector::tune(const OpInfo& op, const Key& key, Call& call, Decision decision) {
  // No contest needs this many steps, but one may wait for a trial on another thread.
  for (int step = 0; step < 1000; ++step) {
    bool open = false;
    update_plan(op, key, decision, [&](Plan& plan) {
      plan.fund(kNever);
      decision.step = plan.next(decision.scale);
      open = !plan.settled();
    });
    if (!open) return;
    const int candidate = decision.step.serve;
    bool ran = call.refusal(candidate) == nullptr;
    double seconds = 0;
    try {
      if (ran) seconds = steady_rehearsal(call, candidate, clock_);
    } catch (const std::exception&) {
      ran = false;
    }
    update_plan(op, key, decision, [&](Plan& plan) {
      ran ? plan.served(candidate, seconds, decision.scale) : plan.withdraw(candidate);
    });
    if (decision.step.trial != kNoCandidate) run_trial(op, key, call, decision);
  }
}

}  // namespace cliffless
