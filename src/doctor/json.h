#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace cliffless::doctor {

// Names come from programs and file systems, and need not be UTF-8.
inline std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace cliffless::doctor
