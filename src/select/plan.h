// A plan says which candidate (an algorithm, or the host's own kernel) computes a bucket of
// problems: those whose keys are equal once their varying sizes are rounded down.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>

#include "select/contest.h"
#include "select/estimates.h"
#include "select/handover.h"

namespace cliffless {

struct Plan {
  // A measurement that a device has not finished yet, and the function that gets its outcome.
  struct Awaited {
    std::unique_ptr<Receipt> receipt;
    std::function<void(Outcome)> use;
  };
  struct Race {
    Contest contest;
    std::deque<Awaited> awaited{};
    bool concluded = false;
  };

  Plan(const OpInfo& its_op, const Key& its_key, Candidates its_barred, int first)
      : op(its_op), key(its_key), barred(its_barred), handover(first) {}

  const OpInfo& op;
  const Key key;
  const Candidates barred;  // excluded by the settings
  Handover handover;

  // Set when no more trials or changes will come. Calls then read only `handover`.
  std::atomic<bool> settled{false};
  // The contest's winner, until it is in the store.
  std::atomic<int> unsaved{kNoCandidate};

  // The thread that sets `busy` owns `race`. A thread that finds it set does not wait: it computes
  // its call with the current candidate, and measures nothing.
  std::atomic_flag busy{};
  std::unique_ptr<Race> race;
};

}  // namespace cliffless
