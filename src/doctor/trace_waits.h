// What the host waited for, in a trace. Times are microseconds.
#pragma once

#include <deque>
#include <set>

#include "doctor/nesting.h"

namespace cliffless::doctor {

struct Span {
  double start, end;
  Site* site;
};

// Charges each wait to the sites whose work ran on the device during it. `syncs` are calls that
// wait by nature, and `stalls` are launches that took long, as on a full queue.
void charge_waits(Profile& profile, std::deque<Span> work, const std::deque<Span>& syncs,
                  const std::deque<Span>& stalls);

// The seconds in which collectives ran, and no other work.
double exposed_communication(const Profile& profile, const std::deque<Span>& work);

// For a trace that has no device work. A call that needs a value on the host, and takes far longer
// than its size allows, must have waited for a device.
class BlindWaits {
 public:
  // In each thread's order.
  void add(const Call& call, const Traits& traits);
  void end_thread() { queued_.clear(); }
  // Returns whether the waits are too long for chance. They are then taken out of their sites'
  // times.
  bool charge(Profile& profile, bool has_device);

 private:
  struct Record {
    int64_t syncs = 0;  // that followed the site's work
    double waited = 0;
  };

  std::set<const Site*> queued_;  // since the last sync
  std::unordered_map<uint64_t, Record> records_;
  std::unordered_map<uint64_t, int64_t> waits_;  // of each site
  bool lacks_sizes_ = false;
};

}  // namespace cliffless::doctor
