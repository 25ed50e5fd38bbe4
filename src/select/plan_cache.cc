#include "select/plan_cache.h"

#include <tuple>
#include <utility>
#include <vector>

#include "core/log.h"
#include "select/explain.h"

namespace cliffless {
namespace {

// A contest without some of the candidates has a plan of its own.
Key key_of_plan(const Key& problem, Candidates barred) {
  Key key = problem.bucketed();
  if (barred != 0) key.number(" without=", barred);
  return key;
}

// The store has the names of those candidates in place of their bits.
std::string name_of_plan(const OpInfo& op, const Key& key, Candidates barred) {
  std::string name = key.text();
  if (barred == 0) return name;
  name.erase(name.rfind('=') + 1);
  for (size_t i = 0; i < op.candidates.size(); ++i) {
    if ((barred >> i & 1) != 0) name += std::string(op.candidates[i]) + ',';
  }
  name.pop_back();
  return name;
}

}  // namespace

void PlanCache::open(std::unique_ptr<PlanStore> store) {
  const std::lock_guard lock(*saving_);
  store_ = std::move(store);
  stored_ = store_->load();
}

Plan* PlanCache::plan_for(const OpInfo& op, const Key& problem, Call& call, Candidates barred,
                          const Pace& pace) {
  const Key key = key_of_plan(problem, barred);
  if (Plan* const known = plans_.find(key)) return known;
  if (plans_.is_full()) return nullptr;

  const auto stored = stored_.empty() ? stored_.end() : stored_.find(name_of_plan(op, key, barred));
  const int winner = stored != stored_.end() ? op.find(stored->second) : kNoCandidate;
  std::unique_ptr<Plan> plan;
  if (winner != kNoCandidate) {
    plan = std::make_unique<Plan>(op, key, barred, winner);
    plan->settled = true;
  } else {
    const Estimates estimates(op, call, barred, pace);
    const int first = estimates.first_choice();
    plan = std::make_unique<Plan>(op, key, barred, first);
    plan->race =
        std::make_unique<Plan::Race>(Plan::Race{{estimates.all(), estimates.scale(), first}});
  }
  if (verbose()) {
    explain(op, problem, call, barred, pace, plan->handover.current(),
            plan->settled ? "stored" : "estimated");
  }
  return &plans_.insert(std::move(plan));
}

bool PlanCache::save(double wait_seconds) {
  const std::lock_guard lock(*saving_);
  PlanStore::Plans winners;
  std::vector<Plan*> saved;
  plans_.for_each([&](Plan& plan) {
    const int winner = plan.unsaved;
    if (winner == kNoCandidate) return;
    winners[name_of_plan(plan.op, plan.key, plan.barred)] = plan.op.candidates[winner];
    saved.push_back(&plan);
  });
  if (store_ == nullptr || winners.empty()) return true;
  if (!store_->save(winners, wait_seconds)) return false;
  for (Plan* plan : saved) plan->unsaved = kNoCandidate;
  return true;
}

void PlanCache::after_fork() {
  std::ignore = saving_.release();  // it may be locked, and then cannot be destroyed
  saving_ = std::make_unique<std::mutex>();
}

}  // namespace cliffless
