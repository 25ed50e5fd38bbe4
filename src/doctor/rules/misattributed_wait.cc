// An op that a profiler blames for time it spent waiting. The finding is about the op it waited
// for.
#include <set>

#include "doctor/findings.h"
#include "doctor/known_faults.h"

namespace cliffless::doctor {
namespace {

// Adds what is known of the op on MPS to the latest finding.
void add_known_fault(Case& c, const std::string& op) {
  const MpsFault* fault = mps_fault_of(op, c.profile.torchvision);
  if (fault == nullptr) return;
  Finding& finding = c.findings.back();
  finding.evidence += ' ' + fault->evidence();
  finding.fix = fault->fix() + ' ' + finding.fix;
}

void waits_on_a_timeline(Case& c) {
  // For each op that was waited for: the seconds by its site, and by the site that waited.
  std::map<uint64_t, double> caused;
  std::map<std::string, std::map<uint64_t, double>> waiters;
  double all = 0;
  for (const Site* waiter : c.sites) {
    if (waiter->waited() < 0.5 * waiter->host) continue;
    for (const auto& [key, seconds] : waiter->waits) {
      if (c.profile.sites.at(key).op == waiter->op) continue;  // a profiler blames the right op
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
    double for_these = 0;
    for (const Site* cause : g.sites)
      for_these += waiter.waits.contains(cause->key) ? waiter.waits.at(cause->key) : 0;
    c.report(g,
             "A profiler charges " + time_text(waiter.host) + " to " + site_text(waiter) +
                 ", whose own work takes " + time_text(waiter.own) + ". It spent " +
                 share_text(for_these / waiter.waited()) + " of its wait on " + g.worst->op +
                 ", which keeps the device busy for " + time_text(g.total(&Site::on_device)) +
                 " in " + count_text(g.total(&Site::calls), "call") + ".",
             (Traits::of(g.worst->op).communicates
                  ? kAdviceOnCollectives
                  : "Speed up " + g.worst->op + ", or run it on another device.") +
                 " Changing " + waiter.op + " gains nothing.");
    if (g.worst->on_mps()) add_known_fault(c, g.worst->op);
  }
}

// The ops that were queued before a site's waits, the likeliest cause first. Where the waits cannot
// tell them apart, a custom op comes first, since those get the least tuning, and then the largest.
std::vector<const Site*> suspects_of(const Case& c, const Site& waiter) {
  std::vector<const Site*> found;
  double most = 0;
  for (const auto& [key, seconds] : waiter.suspects) most = std::max(most, seconds);
  for (const auto& [key, seconds] : waiter.suspects) {
    if (seconds >= most / 2) found.push_back(&c.profile.sites.at(key));
  }
  std::ranges::stable_sort(found, std::greater(), [](const Site* s) {
    double elements = 0;
    for (const Argument& a : s->arguments) elements += a.elements();
    return std::pair(!s->op.starts_with("aten::"), elements);
  });
  std::set<std::string> seen;
  std::erase_if(found,
                [&](const Site* s) { return seen.size() == 5 || !seen.insert(s->op).second; });
  return found;
}

void waits_without_a_timeline(Case& c) {
  for (Group g : c.by_op([](const Site& s) { return s.blind_wait; })) {
    const Site& waiter = *g.worst;
    std::string names;
    const std::vector<const Site*> suspects = suspects_of(c, waiter);
    for (const Site* suspect : suspects) names += (names.empty() ? "" : ", ") + site_text(*suspect);
    if (!suspects.empty()) g.worst = suspects[0];
    c.report(
        g,
        "A call of " + site_text(waiter) + " takes " +
            time_text(waiter.host / static_cast<double>(waiter.calls)) +
            ", far longer than its size allows. So it is waiting for a device whose work the trace "
            "does not show." +
            (names.empty() ? "" : " Queued before it, the likeliest cause first: " + names + "."),
        "Run the program under `cliffless doctor`, which times each op on the device. Or call "
        "`torch.accelerator.synchronize()` after each suspect, and profile again.");
    add_known_fault(c, g.worst->op);
  }
}

}  // namespace

void misattributed_wait(Case& c) {
  waits_on_a_timeline(c);
  waits_without_a_timeline(c);
}

}  // namespace cliffless::doctor
