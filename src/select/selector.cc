#include "select/selector.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "core/log.h"
#include "core/platform.h"
#include "select/explain.h"

namespace cliffless {
namespace {

// Saving as we go keeps the plans of a process that is killed.
constexpr double kSecondsBetweenSaves = 0.2;

// Reading the clock is a third of a shortcut's cost. So short calls are timed only now and then.
constexpr double kSampledSeconds = 10e-6;
constexpr int kSampleEvery = 16;

// Sets a flag for its own lifetime, unless another thread has set it.
class Claim {
 public:
  explicit Claim(std::atomic_flag& flag)
      : flag_(flag), held_(!flag.test_and_set(std::memory_order_acquire)) {}
  ~Claim() {
    if (held_) flag_.clear(std::memory_order_release);
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  bool held() const { return held_; }

 private:
  std::atomic_flag& flag_;
  const bool held_;
};

}  // namespace

double Selector::steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Selector& Selector::global() {
  static Selector* const selector = [] {
    static constexpr auto kUnlock = [] {
      global().auditor_.mutex().unlock();
      global().surveyor_.mutex().unlock();
    };
    platform::at_fork(
        [] {
          global().surveyor_.mutex().lock();
          global().auditor_.mutex().lock();
        },
        kUnlock,
        [] {
          kUnlock();
          global().plans_.after_fork();
        });
    std::atexit([] { global().plans_.save(2); });
    auto* const made = new Selector;
    made->saver_ = new Chore(kSecondsBetweenSaves, [] { return !global().plans_.save(0); });
    return made;
  }();
  return *selector;
}

void Selector::open(std::unique_ptr<PlanStore> store, const Pace& pace) {
  plans_.open(std::move(store));
  pace_ = pace;
}

void Selector::serve(const OpInfo& op, const Key& key, Call& call, Basis basis,
                     uint64_t fingerprint) {
  const Statistics::Reader reader(statistics_);
  // It is taken first: after a reset in between, an old table leads to a new site, which outlives
  // it.
  Shortcut& shortcut = reader.shortcut(fingerprint);
  Site& site = reader.site(op, key);
  const Candidates barred = op.excluded_candidates.load(std::memory_order_relaxed) |
                            (basis == Basis::kRepeatable ? op.not_local : 0);
  const bool surveyed = surveyor_.is_on();
  if (surveyed) surveyor_.see(op, key, call, barred, pace_);

  const bool planned = basis == Basis::kMeasurement && !surveyed &&
                       op.forced.load(std::memory_order_relaxed) == kNoCandidate;
  Plan* const plan = planned ? plan_of(site, key, call, barred) : nullptr;
  const int server = plan != nullptr ? plan->handover.server(call)
                                     : choose_unplanned(site, key, call, basis, barred);
  const bool open = plan != nullptr && !plan->settled.load(std::memory_order_acquire);

  Served served;
  const auto run = [&] { served = serve_with(op, key, call, server, clock_); };
  if (auditor_.is_due(server, site.tallies[server].calls.load(std::memory_order_relaxed))) {
    if (open) plan->handover.note(call.pass());
    auditor_.audit(key, call, server, run);
  } else if (open) {
    served = compete(*plan, site, key, call);
  } else {
    run();
  }
  site.count(served.candidate, served.seconds);

  // After a change of server, older graphs still need the first one.
  const bool is_final =
      plan != nullptr ? !open && !plan->handover.has_changed() : !surveyed && op.forced <= kStock;
  if (fingerprint != 0 && server == kStock && is_final) {
    shortcut.seconds.store(kNever, std::memory_order_relaxed);
    shortcut.site.store(&site, std::memory_order_release);
    shortcut.fingerprint.store(fingerprint, std::memory_order_release);
  }
}

bool Selector::take_shortcut(uint64_t fingerprint, FunctionRef<void()> stock) {
  const Statistics::Reader reader(statistics_);
  Shortcut& shortcut = reader.shortcut(fingerprint);
  if (fingerprint == 0 || shortcut.fingerprint.load(std::memory_order_acquire) != fingerprint ||
      surveyor_.is_on())
    return false;
  Site& site = *shortcut.site.load(std::memory_order_acquire);
  double seconds = shortcut.seconds.load(std::memory_order_relaxed);
  const bool timed = seconds > kSampledSeconds || site.tallies[kStock].calls % kSampleEvery == 0;
  const double start = timed ? clock_() : 0;
  stock();
  if (timed) shortcut.seconds.store(seconds = clock_() - start, std::memory_order_relaxed);
  site.count(kStock, seconds);
  return true;
}

int Selector::choose_unplanned(Site& site, const Key& key, Call& call, Basis basis,
                               Candidates barred) {
  const int forced = site.op.forced.load(std::memory_order_relaxed);
  const bool repeats = basis == Basis::kRepeatable;
  const bool remembers = repeats && forced == kNoCandidate && !site.shared;
  if (const int64_t known = site.repeatable.load(std::memory_order_relaxed);
      remembers && known >> 8 == barred) {
    return static_cast<int>(known & 0xff);
  }
  const Pace pace = repeats ? Pace() : pace_;
  int choice =
      forced != kNoCandidate ? forced : Estimates(site.op, call, barred, pace).first_choice();
  if (call.refusal(choice) != nullptr) choice = kStock;
  if (remembers) site.repeatable = int64_t{barred} << 8 | choice;
  if (verbose() && site.tallies[choice].calls == 0)
    explain(site.op, key, call, barred, pace, choice, forced == choice ? "forced" : "estimated");
  return choice;
}

Plan* Selector::plan_of(Site& site, const Key& key, Call& call, Candidates barred) {
  Plan* plan = site.plan.load(std::memory_order_acquire);
  if (plan != nullptr && plan->barred == barred) return plan;
  plan = plans_.plan_for(site.op, key, call, barred, pace_);
  if (!site.shared) site.plan.store(plan, std::memory_order_release);
  return plan;
}

Served Selector::compete(Plan& plan, Site& site, const Key& key, Call& call) {
  const Claim claim(plan.busy);
  if (!claim.held() || plan.settled) {
    plan.handover.note(call.pass());
    return serve_with(plan.op, key, call, plan.handover.server(call), clock_);
  }
  double scale = site.scale.load(std::memory_order_relaxed);
  if (scale == 0) {
    scale = Estimates(plan.op, call, 0, pace_).scale();
    if (!site.shared) site.scale = scale;
  }
  const Served served = Round(plan, key, call, scale, clock_).play(tuning_);
  if (plan.race->contest.is_over()) conclude(plan, key, scale);
  return served;
}

// The winner is stored at once, even if it must wait for its turn in this process, or gets none.
void Selector::conclude(Plan& plan, const Key& key, double scale) {
  const Contest& contest = plan.race->contest;
  if (!std::exchange(plan.race->concluded, true)) {
    if (verbose()) explain_result(plan.op, key, contest, scale);
    if (contest.worth_storing()) {
      plan.unsaved = contest.best();
      // Starting a thread would cost a tiny problem more than its plan is worth.
      if (saver_ != nullptr && contest.had_trials()) saver_->request();
    }
  }
  if (contest.must_change() || (contest.wants_change() && !plan.handover.has_changed())) return;
  plan.race.reset();
  plan.settled.store(true, std::memory_order_release);
}

void Selector::decline(const OpInfo& op, Refusal reason, FunctionRef<void()> stock) {
  Key key(op.name);
  key.word(" declined: ", reason);
  const Statistics::Reader reader(statistics_);
  Site::Tally& tally = reader.site(op, key).tallies[kStock];
  // It counts even if stock raises an error.
  if (tally.calls++ == 0 && verbose()) note(key.text());
  if (surveyor_.is_on()) surveyor_.see_declined(key);
  const double start = clock_();
  stock();
  tally.nanoseconds += static_cast<int64_t>((clock_() - start) * 1e9);
}

}  // namespace cliffless
