#pragma once

#include <span>
#include <vector>

#include "cliffless/ops.h"
#include "select/op.h"

namespace cliffless::suppression {

Refusal invalid(const NmsProblem& problem);
void describe(const NmsProblem& problem, Key& key);

// The boxes by falling score. NaN comes first, and ties keep their order.
std::vector<int64_t> ranking(const View& scores);

void write_result(const NmsProblem& problem, std::span<const int64_t> kept);

}  // namespace cliffless::suppression
