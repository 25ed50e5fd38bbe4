// More threads than CPUs, or CPUs left idle. The cost is measured by replaying with one thread for
// each.
#include "doctor/findings.h"

namespace cliffless::doctor {
namespace {

// One thread would make the other calls slower, by the number of threads at worst.
void too_many_for_small_calls(Case& c) {
  const auto loses = [](const Site& s) {
    return s.replay.serial > 0 && s.replay.stock > kTellingGain * s.replay.serial;
  };
  Group g = c.all([&](const Site& s) {
    return loses(s) && s.threads <= c.profile.limits.cpus ? saving(s, s.replay.serial) : 0;
  });
  g.seconds -= c.all([&](const Site& s) { return loses(s) ? 0 : s.own * (s.threads - 1); }).seconds;
  if (!c.matters(g.seconds)) return;
  const Replay& r = g.worst->replay;
  c.report(g,
           "The calls are too small to share out. Replayed, one takes " + time_text(r.stock) +
               " on " + count_text(g.worst->threads, "thread") + ", and " + time_text(r.serial) +
               " on one.",
           "Set OMP_NUM_THREADS=1, or call torch.set_num_threads(1).");
}

}  // namespace

void threads(Case& c) {
  too_many_for_small_calls(c);
  const int cpus = c.profile.limits.cpus;
  // Other processes may be using the idle ones.
  const bool alone = c.profile.processes + c.profile.workers == 1;
  const Group g = c.all([&](const Site& s) {
    const bool faster = s.replay.retuned > 0 && s.replay.stock > 1.3 * s.replay.retuned;
    return faster && (s.threads > cpus || alone) ? s.own * (1 - s.replay.retuned / s.replay.stock)
                                                 : 0;
  });
  if (!c.matters(g.seconds)) return;
  const Site& s = *g.worst;
  c.report(g,
           "PyTorch uses " + count_text(s.threads, "thread") + ", and this process may use " +
               count_text(cpus, "CPU") + ". Replayed with " + count_text(cpus, "thread") +
               ", a call takes " + time_text(s.replay.retuned) + " in place of " +
               time_text(s.replay.stock) + ".",
           "Set OMP_NUM_THREADS=" + std::to_string(cpus) + ", or call torch.set_num_threads(" +
               std::to_string(cpus) + ").");
}

}  // namespace cliffless::doctor
