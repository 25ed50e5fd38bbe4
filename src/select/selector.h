// Decides which candidate serves each call, and counts what ran. It knows no particular op.
#pragma once

#include <atomic>

#include "core/chore.h"
#include "core/function_ref.h"
#include "select/observers.h"
#include "select/plan_cache.h"
#include "select/round.h"
#include "select/statistics.h"

namespace cliffless {

// No call takes a lock here, or waits for another thread.
class Selector {
 public:
  enum class Basis : uint8_t {
    kMeasurement,
    // Only nominal estimates decide, among local algorithms, so every run gives the same bits.
    kRepeatable,
    // The estimates decide anew in each call.
    kEstimate,
  };

  static double steady_seconds();

  explicit Selector(Clock clock = &steady_seconds) : clock_(clock) {}

  // The process's selector. It is never destroyed, and is safe across fork. It saves its plans in
  // the background, and at exit.
  static Selector& global();

  // Comes before the first call.
  void open(std::unique_ptr<PlanStore> store, const Pace& pace = {});

  void serve(const OpInfo& op, const Key& key, Call& call, Basis basis, uint64_t fingerprint = 0);
  // Runs and counts `stock`, if serve() has found that calls with this fingerprint stay with stock
  // for good. The host makes it of all that the key, the basis and the op's settings depend on.
  bool take_shortcut(uint64_t fingerprint, FunctionRef<void()> stock);
  // Runs and counts a call that only stock can serve.
  void decline(const OpInfo& op, Refusal reason, FunctionRef<void()> stock);

  // While tuning, a problem's first call runs its whole contest, whatever that costs.
  void set_tuning(bool on) { tuning_ = on; }
  bool tuning() const { return tuning_; }

  PlanCache& plans() { return plans_; }
  Statistics& statistics() { return statistics_; }
  Auditor& auditor() { return auditor_; }
  Surveyor& surveyor() { return surveyor_; }

 private:
  int choose_unplanned(Site& site, const Key& key, Call& call, Basis basis, Candidates barred);
  Plan* plan_of(Site& site, const Key& key, Call& call, Candidates barred);
  Served compete(Plan& plan, Site& site, const Key& key, Call& call);
  void conclude(Plan& plan, const Key& key, double scale);

  const Clock clock_;
  Pace pace_;
  std::atomic<bool> tuning_{false};
  PlanCache plans_;
  Statistics statistics_;
  Auditor auditor_;
  Surveyor surveyor_;
  Chore* saver_ = nullptr;
};

}  // namespace cliffless
