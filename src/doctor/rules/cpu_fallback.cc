// An op that has no kernel on its device, and makes a round trip to the CPU.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {
namespace {

std::string fix_for(const std::string& op) {
  const bool boxes = op.find("roi_align") != op.npos;
  if (Traits::of(op).lowered) {
    return std::string(
               "Use `cliffless run`, which writes it in gathers and arithmetic that stay "
               "on the device.") +
           (boxes ? " That needs a `sampling_ratio` from 1 to 8." : "");
  }
  return "Write it with ops that the device has, or do this step on the CPU before the data moves "
         "to the device.";
}

}  // namespace

void cpu_fallback(Case& c) {
  // All are listed, since a lazy device pays for one elsewhere: it cuts the graph in two.
  std::map<std::string, int> ops;
  for (const Site* site : c.sites) {
    if (site->fallback.calls > 0) ++ops[site->fallback.what];
  }
  for (const auto& entry : ops) {
    const std::string& op = entry.first;
    const Group g = c.all([&](const Site& s) {
      return s.fallback.what == op ? std::max(s.fallback.seconds, 1e-9) : 0;
    });
    const Tally all = g.tally(&Site::fallback);
    c.report(g,
             op + " left " + g.worst->device + " for the CPU " +
                 count_text(real(all.calls), "time") + ", which took " + time_text(all.seconds) +
                 " and moved " + size_text(all.bytes) + ".",
             fix_for(op));
    c.findings.back().op = op;
  }
}

}  // namespace cliffless::doctor
