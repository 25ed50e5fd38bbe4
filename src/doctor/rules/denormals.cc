// Inputs so close to zero that the processor takes a slow path. How slow depends on the processor,
// so it is measured.
#include "doctor/findings.h"

namespace cliffless::doctor {

void denormals(Case& c) {
  const Group g = c.all([](const Site& s) {
    return s.replay.denormal > 1.3 * s.replay.stock
               ? s.own * (1 - s.replay.stock / s.replay.denormal)
               : 0;
  });
  if (c.matters(g.seconds)) {
    const Site& s = *g.worst;
    return c.report(g,
                    share_text(s.denormal_share) +
                        " of an input's values are denormal. Replayed, a call takes " +
                        time_text(s.replay.denormal) + " with them, and " +
                        time_text(s.replay.stock) + " without.",
                    "Call torch.set_flush_denormal(True) before any other op, or set the tiny "
                    "weights to zero.");
  }
  const Group seen = c.all([](const Site& s) { return s.denormal_share > 0.05 ? s.own : 0; });
  if (c.matters(seen.seconds)) {
    c.notes.push_back(site_text(*seen.worst) +
                      " reads denormal values. No cost was measured on this processor; others are "
                      "many times slower on them.");
  }
}

}  // namespace cliffless::doctor
