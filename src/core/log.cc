#include "core/log.h"

#include <cstdio>
#include <string>

#include "core/platform.h"

namespace cliffless {

bool verbose() {
  static const bool on = [] {
    const std::string value = platform::environment("CLIFFLESS_VERBOSE");
    return !value.empty() && value != "0";
  }();
  return on;
}

void note(std::string_view message) {
  std::fprintf(stderr, "cliffless: %.*s\n", static_cast<int>(message.size()), message.data());
}

void warn(std::string_view message) { note("warning: " + std::string(message)); }

}  // namespace cliffless
