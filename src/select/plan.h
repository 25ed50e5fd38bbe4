// All that the selector knows about one bucket of problems.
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
  // A measurement that a device still owes, and what to do with it.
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
  const Candidates barred;
  Handover handover;

  // Once this is set, calls need nothing but `handover`.
  std::atomic<bool> settled{false};
  // The contest's winner, until it is in the store.
  std::atomic<int> unsaved{kNoCandidate};

  // The thread that sets `busy` owns `race`. Other threads never wait: they leave the contest
  // alone.
  std::atomic_flag busy{};
  std::unique_ptr<Race> race;
};

}  // namespace cliffless
