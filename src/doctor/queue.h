#pragma once

#include <deque>

#include "doctor/nesting.h"

namespace cliffless::doctor {

// Simulates a device's first-in, first-out queue, to find whose work each blocking call waited for.
class DeviceQueue {
 public:
  // Adds a call to its site's totals. Calls must come in the order in which they were made.
  // `drained` says that the recorder waited for the device after every call, and left those waits
  // out of `start`. A call that syncs is then charged the wait it would have had unrecorded.
  void file(Call call, bool drained);

 private:
  struct Work {
    uint64_t site;
    double start, end;
  };
  std::deque<Work> work_;
  double skipped_ = 0;  // the simulated waits so far, which delay all later calls
};

}  // namespace cliffless::doctor
