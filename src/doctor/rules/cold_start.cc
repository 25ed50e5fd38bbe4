// First calls that take most of the time, so that a timing of the run says little about steady
// speed.
#include "doctor/findings.h"

namespace cliffless::doctor {

void cold_start(Case& c) {
  const auto warm = [](const Site& s) { return s.calls > 1 ? s.steady() : s.replay.stock; };
  const Group g = c.all(
      [&](const Site& s) { return warm(s) > 0 && s.first > 3 * warm(s) ? s.first - warm(s) : 0; });
  if (g.seconds < 0.5 * c.busy || g.seconds < 0.02) return;
  c.report(g,
           "First calls take " + share_text(g.seconds / c.busy) +
               " of the time in ops. The first " + g.worst->op + " takes " +
               time_text(g.worst->first) + ", and a later one " + time_text(warm(*g.worst)) + ".",
           "Warm up before timing. To leave the warm-up out of this report, pass --skip SECONDS.");
}

}  // namespace cliffless::doctor
