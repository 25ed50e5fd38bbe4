// An op that a profiler blames for time it spent waiting. The finding is about the op it waited
// for.
#include "doctor/findings.h"

namespace cliffless::doctor {

void misattributed_wait(Case& c) {
  // For each op that was waited for: the seconds by its site, and by the site that waited.
  std::map<uint64_t, double> caused;
  std::map<std::string, std::map<uint64_t, double>> waiters;
  double all = 0;
  for (const Site* waiter : c.sites) {
    if (waiter->waited() < 0.5 * waiter->host) continue;
    for (const auto& [key, seconds] : waiter->waits) {
      caused[key] += seconds;
      waiters[c.profile.sites.at(key).op][waiter->key] += seconds;
      all += seconds;
    }
  }
  for (const Group& g : c.by_op([&](const Site& s) { return caused[s.key]; })) {
    // Waiting for many ops alike is just a busy device.
    if (g.seconds < 0.4 * all) continue;
    const auto most =
        std::ranges::max_element(waiters[g.worst->op], {}, [](const auto& w) { return w.second; });
    const Site& waiter = c.profile.sites.at(most->first);
    c.report(g,
             "A profiler charges " + time_text(waiter.host) + " to " + site_text(waiter) +
                 ", whose own work takes " + time_text(waiter.own) + ". It only waited for " +
                 g.worst->op + ", which keeps the device busy for " +
                 time_text(g.total(&Site::on_device)) + " in " +
                 count_text(g.total(&Site::calls), "call") + ".",
             "Speed up " + g.worst->op + ", or run it on another device. Changing " + waiter.op +
                 " gains nothing.");
  }
}

}  // namespace cliffless::doctor
