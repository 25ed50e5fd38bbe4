// An op that copies an argument before it can work on it.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

void hidden_copy(Case& c) {
  for (const Group& g : c.by_op([](const Site& s) {
         return s.fallback.calls > 0 ? 0 : std::min(s.copies.seconds, s.own);
       })) {
    const Tally all = g.tally(&Site::copies);
    c.report(g,
             "It copies " + all.what + " " + count_text(real(all.calls), "time") +
                 (all.bytes > 0 ? ", " + size_text(all.bytes) + " in all" : "") + ". That is " +
                 share_text(g.seconds / g.total(&Site::own)) + " of its time.",
             g.worst->replay.ours > 0 && g.worst->replay.algorithm != "stock"
                 ? "Start the program with `cliffless run`, whose kernel reads the view in place: "
                   "replayed, this call was " +
                       ratio_text(g.worst->replay.stock / g.worst->replay.ours) + " faster."
                 : "Produce the tensor in the layout that the op needs, or copy it once, outside "
                   "the loop.");
  }
}

}  // namespace cliffless::doctor
