// The host stops for a value from the device, again and again.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

void host_sync(Case& c) {
  constexpr int64_t kLoop = 10;
  // Large downloads are the transfer rule's.
  const auto cost = [](const Site& s) {
    return s.syncs > 0 && s.downloads.bytes < 65536 * real(s.syncs) ? s.own - s.computing : 0;
  };
  for (const Group& g : c.by_op(cost)) {
    const double syncs = g.total(&Site::syncs);
    if (syncs < kLoop) continue;
    c.report(g,
             "The host stops for the device " + count_text(syncs, "time") +
                 ", and queues nothing meanwhile. Besides this cost it waits " +
                 time_text(g.total(&Site::waited)) + " for earlier ops.",
             "Keep the values on the device and read them once after the loop, or use ops whose "
             "shapes do not depend on data, such as torch.where.");
  }
}

}  // namespace cliffless::doctor
