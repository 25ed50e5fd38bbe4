// What a call has to do, whatever kernel does it.
#pragma once

#include <optional>

#include "doctor/profile.h"

namespace cliffless::doctor {

struct Work {
  double flops = 0;  // that a matrix product's kernel could do at the peak rate
  double steps = 0;  // such as comparisons and random numbers; a core does one in a nanosecond
};

// There is none for a custom op, or for sparse tensors. Most ops only move their bytes.
std::optional<Work> work_of(const Site& site);

// The least time that one call could take on this machine's CPU; 0 if that is unknown.
double floor_seconds(const Site& site, const Limits& limits);

}  // namespace cliffless::doctor
