// Kernels of other projects that are known to be slow or wrong.
#pragma once

#include <string>
#include <string_view>

namespace cliffless::doctor {

// One of torchvision's MPS kernels that has a needless loop over its whole output.
struct MpsFault {
  const char* op;
  int last_minor;  // of the latest release 0.x that is known to have it
  bool is_mended;  // in the release after that
  bool is_wrong = false;

  std::string evidence() const;
  std::string fix() const;
};

// Null if the op has no such fault in that torchvision. An empty version may be any.
const MpsFault* mps_fault_of(std::string_view op, const std::string& torchvision);

}  // namespace cliffless::doctor
