// Contests on a device whose calls return before their times are known.
#include <utility>

#include "select/selector.h"

namespace cliffless {

// Returns whether no outcome is still to come.
bool Selector::collect(Plan& plan) {
  const auto found = awaited_.find(&plan);
  if (found == awaited_.end()) return true;
  for (auto& waiting = found->second; !waiting.empty() && !plan.settled(); waiting.pop_front()) {
    const std::optional<Outcome> outcome = waiting.front().receipt->poll();
    if (!outcome) return false;
    waiting.front().verdict(plan, *outcome);
  }
  awaited_.erase(found);
  return true;
}

// One step of a contest is under way at a time. Meanwhile the leader serves, and is not timed.
void Selector::step_queued(Call& call, Decision& decision) {
  Plan& plan = *decision.plan;
  if (tuning_) plan.fund(kNever);
  const bool free = collect(plan) && call.may_measure();
  decision.step = free ? plan.next(decision.scale) : Plan::Step{plan.leader()};
  const bool contested =
      decision.step.serve != plan.leader() || decision.step.trial != kNoCandidate;
  if (free && !plan.settled() && (contested || plan.wants_sample())) return;
  plan.earn(decision.scale);
  decision.plan = nullptr;
}

void Selector::report(const OpInfo& op, const Key& key, const Decision& decision,
                      std::unique_ptr<Receipt> receipt, Outcome outcome, Verdict verdict) {
  update_plan(op, key, decision, [&](Plan& plan) {
    if (receipt == nullptr) return verdict(plan, outcome);
    awaited_[&plan].push_back({std::move(receipt), std::move(verdict)});
  });
}

}  // namespace cliffless
