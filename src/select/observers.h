// Those who watch calls for the command line's tools. They are off in ordinary runs.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "select/estimates.h"

namespace cliffless {

// A value that threads swap under a lock. Nothing else happens under it, not even an allocation.
template <class T>
class Guarded {
 public:
  std::shared_ptr<const T> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }
  void set(T value) {
    auto next = std::make_shared<const T>(std::move(value));
    const std::lock_guard lock(mutex_);
    value_.swap(next);
  }
  std::mutex& mutex() const { return mutex_; }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> value_ = std::make_shared<const T>();
};

// For `cliffless try`: stock computes calls 1, 2, 4, 8... of each problem as well.
class Auditor {
 public:
  struct Findings {
    double difference = 0;  // the largest; see Comparison
    std::string problem;    // where that was
    int64_t calls = 0;
  };

  void set_on(bool on) { on_ = on; }
  bool is_due(int server, int64_t earlier_calls) const {
    return on_.load(std::memory_order_relaxed) && server != kStock &&
           (earlier_calls & (earlier_calls + 1)) == 0;
  }
  // `run` serves the call.
  void audit(const Key& key, Call& call, int server, FunctionRef<void()> run);

  Findings findings() const;
  void reset();
  std::mutex& mutex() const { return worst_.mutex(); }

 private:
  void compare(const Key& key, Call& call, int server);

  std::atomic<bool> on_{false};
  std::atomic<int64_t> calls_{0};
  Guarded<Findings> worst_;
};

// For `cliffless explain` and `bench`: what a call could have run.
class Surveyor {
 public:
  // It has no candidates if the call was declined.
  struct Survey {
    struct Candidate {
      const char* name;
      double estimate;
      Refusal refusal;
    };
    std::string problem;
    std::vector<Candidate> candidates;
  };

  void start();
  // Of the last call since start().
  Survey finish();

  bool is_on() const { return on_.load(std::memory_order_relaxed); }
  void see(const OpInfo& op, const Key& key, Call& call, Candidates barred, const Pace& pace);
  void see_declined(const Key& key) { last_.set({key.text(), {}}); }
  std::mutex& mutex() const { return last_.mutex(); }

 private:
  std::atomic<bool> on_{false};
  Guarded<Survey> last_;
};

}  // namespace cliffless
