#include "select/selector.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <new>
#include <utility>

#include "core/log.h"
#include "core/platform.h"
#include "select/explain.h"

namespace cliffless {
namespace {

struct Estimates {
  Estimates(const OpInfo& op, Call& call) : count(op.candidates.size()) {
    for (int i = 0; i < static_cast<int>(count); ++i) {
      seconds[i] = call.refusal(i) != nullptr ? kNever : call.estimate(i);
    }
    if (op.opencl != kNoCandidate) {
      const double own = std::exchange(seconds[op.opencl], kNever);
      seconds[op.opencl] = std::max(own, 1.01 * scale());
    }
  }

  std::span<const double> all() const { return {seconds.data(), count}; }
  double scale() const {
    return std::clamp(*std::min_element(all().begin(), all().end()), 1e-9, 1e9);
  }

  size_t count;
  std::array<double, kMaxCandidates> seconds{};
};

Selector::Survey survey_of(const OpInfo& op, const Key& key, Call& call) {
  const Estimates estimates(op, call);
  Selector::Survey survey{key.text(), {}};
  for (int i = 0; i < static_cast<int>(estimates.count); ++i) {
    if (is_listed(call.refusal(i)))
      survey.candidates.push_back({op.candidates[i], estimates.seconds[i], call.refusal(i)});
  }
  return survey;
}

// Returns the candidate that ran.
int run_or_fall_back(Call& call, int candidate) {
  try {
    call.run(candidate);
    return candidate;
  } catch (const std::bad_alloc&) {  // our workspace did not fit
    if (candidate == kStock) throw;
  } catch (const Unavailable&) {
    if (candidate == kStock) throw;
  }
  call.run(kStock);
  return kStock;
}

}  // namespace

double Selector::steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Selector& Selector::global() {
  static Selector* const selector = [] {
    const auto unlock = [] {
      global().mutex_.unlock();
      global().store_mutex_.unlock();
    };
    platform::at_fork(
        [] {
          global().store_mutex_.lock();
          global().mutex_.lock();
        },
        unlock, unlock);
    std::atexit([] { global().save(2); });
    return new Selector;
  }();
  return *selector;
}

void Selector::open(std::unique_ptr<PlanStore> store) {
  const std::lock_guard store_lock(store_mutex_);
  store_ = std::move(store);
  PlanStore::Plans plans = store_->load();
  const std::lock_guard lock(mutex_);
  stored_ = std::move(plans);
}

void Selector::save(double wait_seconds) {
  const std::lock_guard store_lock(store_mutex_);
  std::unique_lock lock(mutex_);
  PlanStore::Plans plans = std::exchange(unsaved_, {});
  lock.unlock();
  if (store_ == nullptr || plans.empty()) return;
  const double start = clock_();
  const bool done = store_->save(plans, wait_seconds);
  lock.lock();
  // Saving as we go keeps the plans of a process that is killed. It may take 1% of the time.
  seconds_between_saves_ = std::max(0.2, 100 * (clock_() - start));
  if (!done) unsaved_.merge(plans);
}

const std::shared_ptr<Selector::Site>& Selector::site_for(const OpInfo& op, const Key& key,
                                                          bool& shared) {
  if (const auto found = sites_.find(key); found != sites_.end()) return found->second;
  shared = sites_.size() >= kMaxEntries;
  const Key row = shared ? Key(op.name).flag(" (other problems)", true) : key;
  if (const auto found = sites_.find(row); found != sites_.end()) return found->second;
  return sites_.emplace(row, std::make_shared<Site>(Site{&op})).first->second;
}

Plan* Selector::plan_for(const OpInfo& op, const Key& key, Call& call) {
  const Key bucket = key.bucketed();
  if (const auto found = plans_.find(bucket); found != plans_.end()) return &found->second;
  if (plans_.size() >= kMaxEntries) return nullptr;
  if (const auto known = stored_.empty() ? stored_.end() : stored_.find(bucket.text());
      known != stored_.end()) {
    if (const int winner = op.find(known->second); winner != kNoCandidate) {
      if (verbose()) explain(op, key, call, winner, "stored");
      return &plans_.try_emplace(bucket, winner).first->second;
    }
  }
  const Estimates estimates(op, call);
  Plan& plan = plans_.try_emplace(bucket, estimates.all(), estimates.scale()).first->second;
  if (verbose()) explain(op, key, call, plan.leader(), "estimated");
  return &plan;
}

Selector::Decision Selector::decide(const OpInfo& op, const Key& key, Call& call, bool repeatable) {
  const std::lock_guard lock(mutex_);
  bool shared = false;
  Decision decision{site_for(op, key, shared)};
  Site& site = *decision.site;
  const int forced = op.forced.load(std::memory_order_relaxed);

  if (survey_) survey_ = survey_of(op, key, call);

  Plan* plan = nullptr;
  if (forced == kNoCandidate && !repeatable && !survey_) {
    plan = site.plan != nullptr ? site.plan : plan_for(op, key, call);
    if (!shared) site.plan = plan;
  }
  if (plan == nullptr) {
    int& serve = decision.step.serve;
    serve = forced != kNoCandidate ? forced : Plan::first_choice(Estimates(op, call).all());
    if (call.refusal(serve) != nullptr) serve = kStock;
    if (verbose() && site.tallies[serve].calls == 0) {
      explain(op, key, call, serve, forced == serve ? "forced" : "estimated");
    }
  } else if (plan->settled()) {
    decision.step.serve = plan->leader();
  } else {
    if (site.scale == 0 || shared) site.scale = Estimates(op, call).scale();
    decision.plan = plan;
    decision.scale = site.scale;
    if (call.is_queued()) {
      step_queued(call, decision);
    } else {
      decision.step = plan->next(site.scale);
    }
    if (plan->settled()) conclude(op, key, {decision.site, plan, site.scale});
  }
  return decision;
}

void Selector::serve(const OpInfo& op, const Key& key, Call& call, bool repeatable) {
  Decision decision = decide(op, key, call, repeatable);
  const int wanted = decision.step.serve;
  int& serve = decision.step.serve;
  // The plan was made for a similar problem, not for this one.
  if (const Refusal reason = call.refusal(serve)) {
    if (verbose()) note(key.text() + ": " + op.candidates[serve] + " refused: " + reason);
    serve = kStock;
  }

  const bool audited = auditing_ && is_audited(decision);
  double start = 0;
  try {
    if (audited || decision.step.trial != kNoCandidate || (tuning_ && decision.plan != nullptr))
      call.expect_trial();
    if (decision.plan != nullptr) call.start_clock();
    start = clock_();
    serve = run_or_fall_back(call, serve);
  } catch (...) {
    if (decision.step.trial != kNoCandidate) {
      update_plan(op, key, decision, [&](Plan& plan) { plan.withdraw(decision.step.trial); });
    }
    throw;
  }
  const double seconds = clock_() - start;

  if (audited) run_audit(key, call);
  if (decision.plan != nullptr) {
    report(op, key, decision, call.stop_clock(), {seconds},
           [serve, wanted, scale = decision.scale, queued = call.is_queued()](Plan& plan,
                                                                              Outcome outcome) {
             if (serve != wanted) {
               if (wanted != plan.leader()) plan.withdraw(wanted);
             } else if (outcome.seconds > 0 || !queued) {
               plan.served(serve, outcome.seconds, scale);
             }
           });
    if (decision.step.trial != kNoCandidate) run_trial(op, key, call, decision);
    if (tuning_ && !call.is_queued()) tune(op, key, call, decision);
  }

  std::unique_lock lock(mutex_);
  ++decision.site->tallies[serve].calls;
  decision.site->tallies[serve].seconds += seconds;
  seconds_since_save_ += seconds;
  if (!unsaved_.empty() && seconds_since_save_ > seconds_between_saves_) {
    seconds_since_save_ = 0;
    lock.unlock();
    save(0);
  }
}

void Selector::run_trial(const OpInfo& op, const Key& key, Call& call, const Decision& decision) {
  const int candidate = decision.step.trial;
  const int against = decision.step.serve;
  Refusal failure = call.refusal(candidate);
  bool agreed = false;
  call.start_clock();
  const double start = clock_();
  try {
    if (failure == nullptr) agreed = call.trial(candidate);
  } catch (const NotReady&) {
    return update_plan(op, key, decision, [&](Plan& plan) { plan.postpone(candidate); });
  } catch (const std::exception&) {
    failure = "its trial failed";  // the program has its result, and must not hear of this
  }
  const double seconds = clock_() - start;
  if (failure != nullptr) {
    if (verbose()) note(key.text() + ": " + op.candidates[candidate] + " refused: " + failure);
    return update_plan(op, key, decision, [&](Plan& plan) { plan.withdraw(candidate); });
  }
  report(op, key, decision, call.stop_clock(), {seconds, true},
         [=, &op, scale = decision.scale](Plan& plan, Outcome outcome) {
           if (verbose() && !(agreed && outcome.agreed)) {
             note(key.text() + ": " + op.candidates[candidate] + " disagrees with " +
                  op.candidates[against]);
           }
           plan.tried(candidate, against, agreed && outcome.agreed, outcome.seconds, scale);
         });
}

void Selector::update_plan(const OpInfo& op, const Key& key, const Decision& decision,
                           FunctionRef<void(Plan&)> change) {
  const std::lock_guard lock(mutex_);
  if (decision.plan->settled()) return;
  change(*decision.plan);
  if (decision.plan->settled()) conclude(op, key, decision);
}

void Selector::conclude(const OpInfo& op, const Key& key, const Decision& decision) {
  const Plan& plan = *decision.plan;
  if (plan.worth_storing()) unsaved_[key.bucketed().text()] = op.candidates[plan.leader()];
  if (verbose()) explain_result(op, key, plan, decision.scale);
}

void Selector::decline(const OpInfo& op, Refusal reason, FunctionRef<void()> stock) {
  Key key(op.name);
  key.word(" declined: ", reason);
  std::unique_lock lock(mutex_);
  bool shared = false;
  const std::shared_ptr<Site> site = site_for(op, key, shared);
  Tally& tally = site->tallies[kStock];
  if (tally.calls++ == 0 && verbose()) note(key.text());
  if (survey_) survey_ = Survey{key.text(), {}};
  lock.unlock();

  const double start = clock_();
  stock();
  const double seconds = clock_() - start;
  lock.lock();
  tally.seconds += seconds;
}

void Selector::start_survey() {
  const std::lock_guard lock(mutex_);
  survey_ = Survey{};
}

Selector::Survey Selector::finish_survey() {
  const std::lock_guard lock(mutex_);
  return std::exchange(survey_, std::nullopt).value_or(Survey{});
}

std::vector<Selector::Row> Selector::stats() const {
  std::vector<Row> rows;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, site] : sites_) {
    for (size_t i = 0; i < site->op->candidates.size(); ++i) {
      const auto [calls, seconds] = site->tallies[i];
      if (calls > 0)
        rows.push_back({site->op->name, key.text(), site->op->candidates[i], calls, seconds});
    }
  }
  std::sort(rows.begin(), rows.end(),
            [](const Row& a, const Row& b) { return a.seconds > b.seconds; });
  return rows;
}

void Selector::reset_stats() {
  const std::lock_guard lock(mutex_);
  sites_.clear();
  audit_ = {};
}

}  // namespace cliffless
