// The loop waits for its DataLoader.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

void input_bound(Case& c) {
  const Tally& loader = c.profile.loader;
  if (loader.calls < 3 || loader.seconds < 0.25 * c.profile.seconds || !c.matters(loader.seconds))
    return;
  const Group inside = c.all([](const Site& s) { return s.in_loader || s.in_worker ? s.own : 0; });
  std::string evidence = "The loop waits " + count_text(real(loader.calls), "time") +
                         " for a batch, " + share_text(loader.seconds / c.profile.seconds) +
                         " of the run.";
  if (inside.worst != nullptr) {
    evidence += " Ops take " + time_text(inside.seconds) + " of the loading, most of all " +
                site_text(*inside.worst) + " with " + time_text(inside.worst->own) + ".";
  }
  const bool has_workers = c.profile.workers > 0;
  c.report({nullptr, {}, loader.seconds}, evidence,
           std::string(has_workers ? "Raise num_workers while CPUs are free"
                                   : "Give the DataLoader workers (num_workers)") +
               ", cache decoded samples, or transform whole batches after loading.");
  c.findings.back().op = "DataLoader";
  c.findings.back().where = loader.what;
}

}  // namespace cliffless::doctor
