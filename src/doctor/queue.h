#pragma once

#include <deque>

#include "doctor/nesting.h"

namespace cliffless::doctor {

// Plays a device's calls through a first-in, first-out queue, to find who waits for whom.
class DeviceQueue {
 public:
  // Files a call; they come in the order in which they were made. `drained`: the recorder waited
  // for the device after each, and left those waits out of `start`. A call that syncs then gets the
  // wait that it would have had.
  void file(Call call, bool drained);

 private:
  struct Work {
    uint64_t site;
    double start, end;
  };
  std::deque<Work> work_;
  double skipped_ = 0;  // the waits that were given
};

}  // namespace cliffless::doctor
