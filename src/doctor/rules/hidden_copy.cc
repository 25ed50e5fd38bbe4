// An op that copies an argument before it can work on it.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

void hidden_copy(Case& c) {
  const auto ours_is_faster = [](const Replay& r) {
    return r.ran_ours() && r.stock > 1.2 * r.ours;
  };
  const auto cost = [&](const Site& s) {
    // LAPACK and FFTs overwrite their input, so they need a copy in any layout.
    if (matches(stem_of(s.op), "*linalg_* *fft_*")) return 0.0;
    const double copying = s.fallback.calls > 0 ? 0 : std::min(s.copies.seconds, s.own);
    // Our kernels read a view in place, so their time shows what the copy really costs.
    if (!s.replay.ran_ours()) return copying;
    return ours_is_faster(s.replay) ? std::min(copying, saving(s, s.replay.ours)) : 0;
  };
  for (const Group& g : c.by_op(cost)) {
    const Tally all = g.tally(&Site::copies);
    c.report(g,
             "It copies " + all.what + " " + count_text(real(all.calls), "time") +
                 (all.bytes > 0 ? ", " + size_text(all.bytes) + " in all" : "") + ". That is " +
                 share_text(std::min(all.seconds / g.total(&Site::own), 1.0)) + " of its time.",
             ours_is_faster(g.worst->replay)
                 ? "Start the program with `cliffless run`, whose kernel reads the view in place: "
                   "replayed, this call was " +
                       ratio_text(g.worst->replay.stock / g.worst->replay.ours) + " faster."
                 : "Produce the tensor in the layout that the op needs, or copy it once, outside "
                   "the loop.");
  }
}

}  // namespace cliffless::doctor
