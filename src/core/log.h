// Messages to standard error.
#pragma once

#include <string_view>

namespace cliffless {

// Whether CLIFFLESS_VERBOSE asks for decisions and refusals.
bool verbose();

void note(std::string_view message);
void warn(std::string_view message);

}  // namespace cliffless
