#include "doctor/queue.h"

namespace cliffless::doctor {
namespace {

// A real queue is finite too: the host would block in a launch.
constexpr size_t kMostWork = 4096;

}  // namespace

void DeviceQueue::file(Call call, bool drained) {
  const double now = call.start + skipped_;
  while (!work_.empty() && work_.front().end <= now) work_.pop_front();
  double waited = 0;
  if (call.syncs) {
    for (const Work& work : work_) {
      const double seconds =
          std::min(work.end, drained ? work.end : now + call.host) - std::max(work.start, now);
      if (seconds <= 0) continue;
      call.site->waits[work.site] += seconds;
      waited += seconds;
    }
    work_.clear();
    if (drained) call.host += waited, skipped_ += waited;
  } else if (call.on_device > 0) {
    const double start =
        std::max(now + (drained ? call.host : 0), work_.empty() ? 0 : work_.back().end);
    work_.push_back({call.site->key, start, start + call.on_device});
    if (work_.size() > kMostWork) {
      skipped_ += work_.front().end - now;
      work_.pop_front();
    }
  }
  call.file(waited);
}

}  // namespace cliffless::doctor
