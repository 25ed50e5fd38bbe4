#include "select/explain.h"

#include <cstdio>
#include <string>

#include "core/log.h"

namespace cliffless {
namespace {

std::string duration(double seconds) {
  char text[32];
  std::snprintf(text, sizeof text, "%.3g ms", seconds * 1e3);
  return text;
}

}  // namespace

void explain(const OpInfo& op, const Key& key, Call& call, Candidates barred, const Pace& pace,
             int chosen, const char* basis) {
  const Estimates estimates(op, call, barred, pace);
  std::string text = key.text() + ": " + op.candidates[chosen] + " (" + basis + ")";
  for (int i = 0; i < static_cast<int>(op.candidates.size()); ++i) {
    if (const Refusal reason = refusal_of(call, i, barred)) {
      if (is_listed(reason))
        text += std::string("\n    ") + op.candidates[i] + " refused: " + reason;
    } else if (const double seconds = estimates.all()[i]; seconds < kNever) {
      text += std::string("\n    ") + op.candidates[i] + " estimated at " + duration(seconds);
    }
  }
  note(text);
}

void explain_result(const OpInfo& op, const Key& key, const Contest& contest, double scale) {
  std::string text = key.text() + ": " + op.candidates[contest.best()] + " (measured)";
  for (int i = 0; i < static_cast<int>(op.candidates.size()); ++i) {
    if (const double seconds = contest.seconds(i, scale); seconds > 0) {
      text += std::string("\n    ") + op.candidates[i] + " took " + duration(seconds);
    }
  }
  note(text);
}

}  // namespace cliffless
