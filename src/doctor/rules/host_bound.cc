// Many calls, each with less work than it takes Python and the dispatcher to start it.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {
namespace {

double on_host(const Site& s) { return std::max(s.host - s.waited() - s.blind_wait, 0.0); }

// Of the ops that the host is busy with, the one that does something.
void blame_real_work(Group& g) {
  const auto works = [](const Site* s) { return !Traits::of(s->op).is_view; };
  if (const auto first = std::ranges::find_if(g.sites, works);
      first != g.sites.end() && !works(g.worst))
    g.worst = *first;
}

void bound_by_python(Case& c) {
  const auto is_small = [&](const Site& s) {
    const double each = s.steady();
    return c.profile.limits.cpus == 0 ? each < 20e-6
                                      : each < 100e-6 && floor_seconds(s, c.profile.limits) < 2e-6;
  };
  const auto counts = [](const Site& s) { return s.on_cpu() && !s.in_worker; };
  Group g = c.all([&](const Site& s) {
    return counts(s) && is_small(s) ? s.lead_in + s.steady() * real(s.calls) : 0;
  });
  const double rest = c.all([&](const Site& s) {
                         return s.in_worker || (counts(s) && is_small(s)) ? 0 : s.own;
                       }).seconds;
  const double calls = g.total(&Site::calls);
  if (calls < 1000 || g.seconds < rest || g.seconds < 0.25 * c.profile.seconds ||
      !c.matters(g.seconds))
    return;
  blame_real_work(g);
  const bool in_module =
      std::ranges::any_of(g.worst->places, [](const Place& p) { return !p.module.empty(); });
  const bool infers = in_module && c.profile.backward_nodes == 0;
  c.report(
      g,
      count_text(calls, "call") + " have next to no work, and take " +
          time_text(g.seconds / calls) +
          " each in Python and in the dispatcher, as recorded. That is " +
          share_text(g.seconds / std::max(c.profile.seconds, g.seconds + rest)) + " of the run.",
      infers ? "Start the program with `cliffless run --graph`, which runs a model behind one call "
               "under `torch.no_grad()`. Or give each call a larger batch."
             : "Give each call a larger batch: replace a Python loop over items by ops on whole "
               "tensors.");
}

void bound_by_launches(Case& c) {
  // A longer call is not just launching: it allocates, compiles or copies.
  Group g = c.all([](const Site& s) {
    return s.fallback.calls == 0 && !s.in_worker && on_host(s) < 500e-6 * real(s.calls)
               ? s.lead_in + on_host(s)
               : 0;
  });
  const double launching = g.seconds,
               working = c.all([](const Site& s) { return s.on_device; }).seconds;
  const double calls = g.total([](const Site& s) { return s.on_device > 0 ? s.calls : 0; });
  g.seconds -= working;
  if (calls < 50 || working > 0.6 * launching || g.seconds < 0.25 * c.profile.seconds) return;
  const auto launcher =
      std::ranges::find_if(g.sites, [](const Site* s) { return s->on_device > 0; });
  g.worst = *launcher;
  c.report(g,
           "The host takes " + time_text(launching) + " to launch " + count_text(calls, "call") +
               ", and the device only " + time_text(working) +
               " to run them. So the device idles for " + share_text(g.seconds / launching) +
               " of that time.",
           "Give each call a larger batch, or launch the calls as CUDA graphs: "
           "`torch.compile(model, mode=\"reduce-overhead\")`.");
}

}  // namespace

void host_bound(Case& c) {
  const bool has_device = std::ranges::any_of(
      c.sites, [](const Site* s) { return s->on_device > 0 || s->device == "unknown"; });
  has_device ? bound_by_launches(c) : bound_by_python(c);
}

}  // namespace cliffless::doctor
