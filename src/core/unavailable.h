#pragma once

#include <stdexcept>

namespace cliffless {

// An algorithm throws this if its device fails it, or if it meets values that are for stock to
// judge. It has changed no input, so stock can take over.
class __attribute__((visibility("default"))) Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace cliffless
