// Large tensors that come fresh from the operating system in every call.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

void page_faults(Case& c) {
  const Group g = c.all([&](const Site& s) {
    return std::min(real(s.faults) * c.profile.limits.fault_seconds, 0.9 * s.own);
  });
  if (!c.matters(g.seconds) || g.seconds < 0.15 * c.busy) return;
  std::string fix = "Start the program with `cliffless run`, whose memory pool reuses freed blocks";
  const Replay& r = g.worst->replay;
  if (r.pooled > 0 && r.stock > 1.1 * r.pooled)
    fix += ": replayed, this call was " + ratio_text(r.stock / r.pooled) +
           " faster with the pool alone";
  c.report(g,
           "Repeated calls cause " + count_text(g.total(&Site::faults), "page fault") +
               ", at about " + time_text(c.profile.limits.fault_seconds) + " each on this machine.",
           g.worst->cliffless ? "Raise CLIFFLESS_POOL, or reuse outputs with out= and in-place ops."
                              : fix + ".");
}

}  // namespace cliffless::doctor
