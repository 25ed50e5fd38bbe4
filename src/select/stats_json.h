#pragma once

#include <string>

namespace cliffless {

// The process's statistics, as cliffless/c_api.h describes them.
std::string stats_json();

}  // namespace cliffless
