// Traffic between the host and a device, or between devices.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {
namespace {

void collectives(Case& c) {
  // Gloo's scopes last as long as their work does, on a thread of their own.
  const auto on_cpu = [](const Site& s) { return s.op.starts_with("gloo:") ? s.own : 0; };
  Group g = c.all([&](const Site& s) {
    return Traits::of(s.op).communicates ? std::max(s.on_device, on_cpu(s)) : 0;
  });
  const double all = g.seconds;
  if (c.profile.communicating > 0 || g.total(on_cpu) == 0) g.seconds = c.profile.communicating;
  if (g.worst == nullptr || g.seconds < 0.15 * c.profile.seconds ||
      std::ranges::count(c.findings, g.worst->op, &Finding::op) > 0)
    return;
  c.report(g,
           count_text(g.total(&Site::calls), "collective") + " take " + time_text(all) + "." +
               (c.profile.communicating > 0
                    ? " For " + time_text(g.seconds) + " of that, the device computes nothing."
                    : ""),
           kAdviceOnCollectives);
}

}  // namespace

void transfer(Case& c) {
  collectives(c);
  for (const bool up : {true, false}) {
    const auto member = up ? &Site::uploads : &Site::downloads;
    // A few bytes cost a sync, not a transfer.
    const Group g = c.all([&](const Site& s) {
      return up || s.downloads.bytes >= 65536 * real(s.downloads.calls) ? (s.*member).seconds : 0;
    });
    // Start-up on the host can hide transfers that outweigh all that the device computes.
    const double computing =
        c.all([&](const Site& s) { return (s.*member).calls > 0 ? 0 : s.on_device; }).seconds;
    const bool outweighs = computing > 0 && g.seconds > std::max(computing, 0.01);
    if (!outweighs && (!c.matters(g.seconds) || g.seconds < 0.15 * c.busy)) continue;
    const Tally all = g.tally(member);
    c.report(g,
             count_text(real(all.calls), "transfer") + (up ? " to the device" : " to the host") +
                 (all.bytes > 0 ? ", of " + size_text(all.bytes) + " in all" : "") + ", take " +
                 time_text(g.seconds) + ". The device's other work takes " + time_text(computing) +
                 ".",
             up ? "Move data once and keep it there; for batches, use pinned memory with "
                  "non_blocking=True, and a narrow dtype such as uint8."
                : "Reduce results on the device, and fetch them less often.");
  }
}

}  // namespace cliffless::doctor
