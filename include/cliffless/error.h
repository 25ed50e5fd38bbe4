#pragma once

#include <stdexcept>

namespace cliffless {

// An argument that Cliffless cannot accept. The message names what was given and what is expected.
class Error : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

}  // namespace cliffless
