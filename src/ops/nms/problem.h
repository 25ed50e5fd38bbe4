#pragma once

#include <span>
#include <vector>

#include "ops/common.h"

namespace cliffless::suppression {

Refusal invalid(const NmsProblem& problem);
void describe(const NmsProblem& problem, Key& key);

// The boxes by falling score. NaN comes first, and ties keep their order.
std::vector<int64_t> ranking(const View& scores);

void write_result(const NmsProblem& problem, std::span<const int64_t> kept);

Algorithm<NmsProblem> cells();
gpu::Method<NmsProblem> on_gpu();
void reference(const NmsProblem& problem);

}  // namespace cliffless::suppression
