// What CLIFFLESS_VERBOSE says of the selector's choices.
#pragma once

#include "select/call.h"
#include "select/key.h"
#include "select/op.h"
#include "select/plan.h"

namespace cliffless {

// Candidates for other devices go unmentioned.
inline bool is_listed(Refusal reason) { return reason == nullptr || reason != kWrongDevice; }

// With every candidate's estimate or refusal.
void explain(const OpInfo& op, const Key& key, Call& call, int chosen, const char* basis);
// With the times of a contest that has ended.
void explain_result(const OpInfo& op, const Key& key, const Plan& plan, double scale);

}  // namespace cliffless
