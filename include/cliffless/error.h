#pragma once

#include <stdexcept>

namespace cliffless {

// An argument that Cliffless cannot accept. The message names what was given and what is expected.
// It is visible so that its type is the same in every library, which macOS needs to catch it.
class __attribute__((visibility("default"))) Error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

}  // namespace cliffless
