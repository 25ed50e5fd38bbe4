#include "select/stats_json.h"

#include <nlohmann/json.hpp>

#include "select/selector.h"

namespace cliffless {

std::string stats_json() {
  auto rows = nlohmann::ordered_json::array();
  for (const auto& [op, problem, algorithm, calls, seconds] :
       Selector::global().statistics().rows()) {
    rows.push_back({{"op", op},
                    {"problem", problem},
                    {"algorithm", algorithm},
                    {"calls", calls},
                    {"seconds", seconds}});
  }
  return rows.dump();
}

}  // namespace cliffless
