// What CLIFFLESS_VERBOSE says of the selector's choices.
#pragma once

#include "select/contest.h"
#include "select/estimates.h"

namespace cliffless {

// Candidates for other devices go unmentioned.
inline bool is_listed(Refusal reason) { return reason == nullptr || reason != kWrongDevice; }

// With every candidate's estimate or refusal.
void explain(const OpInfo& op, const Key& key, Call& call, Candidates barred, const Pace& pace,
             int chosen, const char* basis);
// With the times of a contest that has ended.
void explain_result(const OpInfo& op, const Key& key, const Contest& contest, double scale);

}  // namespace cliffless
