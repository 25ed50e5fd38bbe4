// Another way to write a call, which a replay has shown to be faster.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

void better_call(Case& c) {
  for (const Group& g : c.by_op([&](const Site& s) {
         return s.replay.has_better_call() ? saving(s, s.replay.better) : 0;
       })) {
    const Replay& r = g.worst->replay;
    c.report(g,
             "Replayed, a call takes " + time_text(r.stock) + ". Written another way it takes " +
                 time_text(r.better) + " with its conversions, which is " +
                 ratio_text(r.stock / r.better) + " faster.",
             r.advice);
  }
  for (const auto& [name, optimizer] : c.profile.optimizers) {
    const auto& [steps, r] = optimizer;
    if (!r.has_better_call() || !c.matters(steps.seconds * (1 - r.better / r.stock))) continue;
    c.report({nullptr, {}, steps.seconds * (1 - r.better / r.stock)},
             "A step takes " + time_text(steps.seconds / real(steps.calls)) +
                 ", in several passes over each parameter. Replayed, a fused step is " +
                 ratio_text(r.stock / r.better) + " faster.",
             r.advice);
    c.findings.back().op = name + ".step";
    c.findings.back().where = steps.what;
  }
}

}  // namespace cliffless::doctor
