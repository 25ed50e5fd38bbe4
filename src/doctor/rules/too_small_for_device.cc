// Ops whose launches and transfers cost more than the CPU would need for the work.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

void too_small_for_device(Case& c) {
  // Stock's small CPU ops reach about a quarter of the limit, after some microseconds of overhead.
  const auto on_cpu = [&](const Site& s) {
    return real(s.calls) * (3e-6 + 4 * floor_seconds(s, c.profile.limits));
  };
  const auto steady = [](const Site& s) { return s.steady() * real(s.calls); };
  const bool is_trace = c.profile.limits.cpus == 0;
  if (is_trace && std::ranges::none_of(c.sites, [](const Site* s) { return s->on_device > 0; }))
    return;
  Group g = c.all([&](const Site& s) {
    const bool small = is_trace ? s.on_device < 10e-6 * real(s.calls) && s.on_device < 0.25 * s.own
                                : on_cpu(s) < 100e-6 * real(s.calls);
    return !s.on_cpu() && s.fallback.calls == 0 && small ? steady(s) : 0;
  });
  const double all = c.all([&](const Site& s) { return s.on_cpu() ? 0 : steady(s); }).seconds;
  const double calls = g.total(&Site::calls), spent = g.seconds, cpu = g.total(on_cpu);
  g.seconds -= cpu;
  if (calls < 20 || spent < 0.8 * all || spent < 1.5 * cpu || !c.matters(g.seconds)) return;
  c.report(g,
           count_text(calls, "call") + " on " + g.worst->device + " take " +
               time_text(spent / calls) + " each with their launches and transfers. " +
               (is_trace ? "The device works for " + time_text(g.total(&Site::on_device) / calls) +
                               " of that."
                         : "By their bytes and FLOPs, the CPU would need about " +
                               time_text(cpu / calls) + "."),
           "Keep this model on the CPU, or give each call a larger batch. `cliffless.place` "
           "measures both, and finds the batch size at which the device wins.");
}

}  // namespace cliffless::doctor
