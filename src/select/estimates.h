// What the candidates of one call are expected to cost, before any of them has run.
#pragma once

#include <array>
#include <span>

#include "select/call.h"
#include "simd/machine.h"

namespace cliffless {

// Why the candidate may not serve the call. The settings keep those in `barred` out.
Refusal refusal_of(Call& call, int candidate, Candidates barred);

class Estimates {
 public:
  // On a machine of that pace.
  Estimates(const OpInfo& op, Call& call, Candidates barred, const Pace& pace);

  // Seconds for each candidate, and kNever for those that cannot run.
  std::span<const double> all() const { return {seconds_.data(), count_}; }
  // A measure of the call's size: the lowest estimate.
  double scale() const;
  // The best estimate if it is far below stock's, and else stock.
  int first_choice() const;

 private:
  size_t count_;
  std::array<double, kMaxCandidates> seconds_{};
};

}  // namespace cliffless
