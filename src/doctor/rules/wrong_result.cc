// A call whose result differs from the CPU's on fresh, contiguous copies, or is known to be wrong.
#include "doctor/findings.h"
#include "doctor/known_faults.h"

namespace cliffless::doctor {

void wrong_result(Case& c) {
  std::map<std::string, int> seen;
  for (const Site* site : c.sites) {
    const std::string& version = c.profile.torchvision;
    const MpsFault* fault =
        site->on_mps() && !version.empty() ? mps_fault_of(site->op, version) : nullptr;
    if (fault != nullptr && fault->is_wrong && seen[site->op]++ == 0)
      c.report({site, {}, std::max(c.profile.seconds, c.busy)}, fault->evidence(), fault->fix());
    if (site->error == 0 || seen[site->op]++ > 0) continue;
    const bool of_view = site->shapes().find(" strides ") != std::string::npos ||
                         site->shapes().find(" offset ") != std::string::npos;
    const bool is_narrow = site->on_cpu() && site->shapes().find("float16") != std::string::npos;
    const std::string error = site->error < 10
                                  ? "is off by " + share_text(site->error) + " (relative L2)"
                                  : "has huge, NaN or inf values that do not belong";
    // A wrong answer wastes the whole run.
    c.report(
        {site, {}, std::max(c.profile.seconds, c.busy)},
        "On " + site->device + " its result " + error +
            ", against contiguous float64 copies of the same arguments on the CPU." +
            (of_view && !is_narrow ? " An argument is a view, which the back end may misread."
                                   : ""),
        std::string(is_narrow ? "Pass `.float()` of its 16-bit arguments"
                    : of_view ? "Pass a .clone(memory_format=torch.contiguous_format) of the view"
                              : "Run this op on the CPU") +
            ", and report the fault to the back end's maintainers.");
  }
}

}  // namespace cliffless::doctor
