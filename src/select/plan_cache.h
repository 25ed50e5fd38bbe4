// The plans of this process, and their way from and to the store.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "select/key_table.h"
#include "select/plan.h"
#include "select/store.h"

namespace cliffless {

class PlanCache {
 public:
  // Takes the store's plans, and keeps new ones there. It comes before the first call.
  void open(std::unique_ptr<PlanStore> store);

  // The plan for the problem's bucket, which lasts as long as the cache. Null once the cache is
  // full.
  Plan* plan_for(const OpInfo& op, const Key& problem, Call& call, Candidates barred,
                 const Pace& pace);

  // Writes the winners that are new. Returns false if the store was busy for all of `wait_seconds`.
  bool save(double wait_seconds);
  // In a forked child, where a thread that was saving no longer exists.
  void after_fork();

 private:
  KeyTable<Plan> plans_;
  PlanStore::Plans stored_;
  std::unique_ptr<PlanStore> store_;
  std::unique_ptr<std::mutex> saving_ = std::make_unique<std::mutex>();  // no call takes it
};

}  // namespace cliffless
