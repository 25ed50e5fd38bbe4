#include "doctor/known_faults.h"

#include <sstream>

namespace cliffless::doctor {
namespace {

constexpr MpsFault kMpsFaults[] = {{"torchvision::roi_align", 25, true},
                                   {"torchvision::_roi_align_backward", 28, true, true},
                                   {"torchvision::roi_pool", 29, false},
                                   {"torchvision::ps_roi_align", 29, false},
                                   {"torchvision::ps_roi_pool", 29, false}};

}  // namespace

std::string MpsFault::evidence() const {
  return std::string("On MPS, ") + op + " has a needless loop that makes it very slow" +
         (is_wrong ? ", and its gradients far too large," : "") + " in torchvision 0." +
         std::to_string(last_minor) + " and earlier.";
}

std::string MpsFault::fix() const {
  return is_mended ? "Upgrade torchvision to 0." + std::to_string(last_minor + 1) +
                         " or later, or start the program with `cliffless run --gpu`."
                   : "Run it on the CPU, or use `roi_align` in its place.";
}

const MpsFault* mps_fault_of(std::string_view op, const std::string& torchvision) {
  int major = 0, minor = 0;
  char dot = 0;
  std::istringstream(torchvision) >> major >> dot >> minor;
  for (const MpsFault& fault : kMpsFaults) {
    if (op == fault.op && major == 0 && minor <= fault.last_minor) return &fault;
  }
  return nullptr;
}

}  // namespace cliffless::doctor
