#include "select/estimates.h"

#include <algorithm>
#include <utility>

namespace cliffless {
namespace {

// Ours serves unmeasured only if its estimate is below this share of stock's. Either estimate can
// be off by a third on a processor that it was not fitted on.
constexpr double kSureRatio = 0.7;
// It must also save the time that it takes to describe a problem, which stock can do without.
constexpr double kDescriptionSeconds = 1e-6;

}  // namespace

Refusal refusal_of(Call& call, int candidate, Candidates barred) {
  if (const Refusal reason = call.refusal(candidate)) return reason;
  return (barred >> candidate & 1) != 0 ? "the settings exclude it" : nullptr;
}

Estimates::Estimates(const OpInfo& op, Call& call, Candidates barred, const Pace& pace)
    : count_(op.candidates.size()) {
  const AtPace at_pace(pace);
  for (int i = 0; i < static_cast<int>(count_); ++i) {
    seconds_[i] = refusal_of(call, i, barred) != nullptr ? kNever : pace.cycle * call.estimate(i);
  }
  if (op.opencl != kNoCandidate) {
    const double own = std::exchange(seconds_[op.opencl], kNever);
    seconds_[op.opencl] = std::max(own, 1.01 * scale());
  }
}

double Estimates::scale() const { return std::clamp(std::ranges::min(all()), 1e-9, 1e9); }

int Estimates::first_choice() const {
  const auto best = std::min_element(seconds_.begin(), seconds_.begin() + count_);
  const double stock = seconds_[kStock];
  return *best < std::min(kSureRatio * stock, stock - kDescriptionSeconds)
             ? static_cast<int>(best - seconds_.begin())
             : kStock;
}

}  // namespace cliffless
