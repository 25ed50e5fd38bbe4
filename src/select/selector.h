// Decides which candidate serves each call, and counts what ran. It knows no particular op.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/function_ref.h"
#include "select/call.h"
#include "select/key.h"
#include "select/op.h"
#include "select/plan.h"
#include "select/store.h"

namespace cliffless {

class Selector {
 public:
  // Problems past this many share one row of statistics per op, and buckets past this many are
  // decided by estimate, so that memory stays bounded.
  static constexpr size_t kMaxEntries = 8192;

  struct Row {
    std::string op;
    std::string problem;
    std::string algorithm;
    int64_t calls;
    double seconds;
  };

  // Seconds since any fixed moment.
  using Clock = double (*)();
  static double steady_seconds();

  explicit Selector(Clock clock = &steady_seconds) : clock_(clock) {}

  // The process's selector. It is never destroyed, is safe across fork, and saves at exit.
  static Selector& global();

  // Takes the store's plans, and keeps new ones there.
  void open(std::unique_ptr<PlanStore> store);
  void save(double wait_seconds);

  // With `repeatable`, only the estimate decides.
  void serve(const OpInfo& op, const Key& key, Call& call, bool repeatable);
  // Runs and counts a call that only stock can serve.
  void decline(const OpInfo& op, Refusal reason, FunctionRef<void()> stock);

  // While tuning, a problem's first call runs its whole contest, whatever that costs.
  void set_tuning(bool on) { tuning_ = on; }
  bool tuning() const { return tuning_; }

  // While auditing, calls 1, 2, 4, 8... of each problem are computed by stock as well.
  void set_auditing(bool on) { auditing_ = on; }
  struct Audit {
    double difference = 0;  // the largest, as relative L2
    std::string problem;    // where that was
    int64_t calls = 0;
  };
  Audit audit() const;

  // What the last call between start and finish could have run. It has no candidates if it was
  // declined.
  struct Survey {
    struct Candidate {
      const char* name;
      double estimate;
      Refusal refusal;
    };
    std::string problem;
    std::vector<Candidate> candidates;
  };
  void start_survey();
  Survey finish_survey();

  // The costliest first. Trials are left out.
  std::vector<Row> stats() const;
  void reset_stats();

 private:
  struct Tally {
    int64_t calls = 0;
    double seconds = 0;
  };
  // One exact problem. A call shares its site, which `reset_stats` may drop meanwhile. Plans are
  // never erased, so pointers to them last.
  struct Site {
    const OpInfo* op = nullptr;
    Plan* plan = nullptr;
    double scale = 0;  // see Plan; 0 until it is needed
    std::array<Tally, kMaxCandidates> tallies{};
  };
  struct Decision {
    std::shared_ptr<Site> site;
    Plan* plan = nullptr;  // only while its contest is open
    double scale = 0;
    Plan::Step step;
  };

  using Verdict = std::function<void(Plan&, Outcome)>;
  struct Awaited {
    std::unique_ptr<Receipt> receipt;
    Verdict verdict;
  };

  const std::shared_ptr<Site>& site_for(const OpInfo& op, const Key& key, bool& shared);
  Plan* plan_for(const OpInfo& op, const Key& key, Call& call);
  Decision decide(const OpInfo& op, const Key& key, Call& call, bool repeatable);
  void run_trial(const OpInfo& op, const Key& key, Call& call, const Decision& decision);
  void tune(const OpInfo& op, const Key& key, Call& call, Decision decision);
  void update_plan(const OpInfo& op, const Key& key, const Decision& decision,
                   FunctionRef<void(Plan&)> change);
  // Gives the plan the outcome now, or when the receipt has one.
  void report(const OpInfo& op, const Key& key, const Decision& decision,
              std::unique_ptr<Receipt> receipt, Outcome outcome, Verdict verdict);
  bool collect(Plan& plan);
  void step_queued(Call& call, Decision& decision);

  bool is_audited(const Decision& decision);
  void run_audit(const Key& key, Call& call);

  void conclude(const OpInfo& op, const Key& key, const Decision& decision);

  Clock clock_;
  std::atomic<bool> tuning_{false}, auditing_{false};
  mutable std::mutex mutex_;
  std::unordered_map<Key, std::shared_ptr<Site>, Key::Hash> sites_;
  std::unordered_map<Key, Plan, Key::Hash> plans_;
  std::unordered_map<const Plan*, std::deque<Awaited>> awaited_;
  std::optional<Survey> survey_;
  Audit audit_;
  PlanStore::Plans stored_;
  PlanStore::Plans unsaved_;
  double seconds_since_save_ = 0;
  double seconds_between_saves_ = 0.2;

  std::mutex store_mutex_;  // taken before mutex_
  std::unique_ptr<PlanStore> store_;
};

}  // namespace cliffless
