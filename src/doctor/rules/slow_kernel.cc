// A CPU op that is far slower than another algorithm, or than the machine's limit.
#include "core/integer.h"
#include "doctor/findings.h"

namespace cliffless::doctor {

namespace {

constexpr double kSlowerThanOurs = 2;
// Sound kernels for functions such as tanh reach a fifth of the limit.
constexpr double kSlowerThanPeak = 8, kSlowerThanMemory = 10;
constexpr double kShortestCall = 300e-6;

// Both sides allocate from the pool, so that page faults are left to their own rule.
bool ours_is_faster(const Site& s) {
  return s.replay.ours > 0 && s.replay.algorithm != "stock" &&
         s.replay.pooled >= kSlowerThanOurs * s.replay.ours;
}

std::string kernel_of(const Site& s) {
  return s.backend.empty() ? "its native CPU kernel" : s.backend;
}

std::string others(const Group& g) {
  return g.sites.size() > 1
             ? " The cost includes " + count_text(real(std::ssize(g.sites) - 1), "more shape") + "."
             : "";
}

}  // namespace

void slow_kernel(Case& c) {
  const auto against_ours = [](const Site& s) {
    return ours_is_faster(s)
               ? s.own * (1 - s.replay.ours / std::max(s.replay.stock, s.replay.pooled))
               : 0;
  };
  for (const Group& g : c.by_op(against_ours)) {
    const Replay& r = g.worst->replay;
    c.report(g,
             "PyTorch chose " + kernel_of(*g.worst) + ". Replayed, a call takes " +
                 time_text(r.stock) + ", and " + time_text(r.ours) + " with Cliffless's " +
                 r.algorithm + " kernel." + others(g),
             "Start the program with `cliffless run`: this call was " +
                 ratio_text(r.stock / r.ours) + " faster with it.");
  }

  const Limits& limits = c.profile.limits;
  const auto kernel_seconds = [&](const Site& s) {
    const double faulting =
        s.calls > 1 ? real(s.faults) / real(s.calls - 1) : s.output_bytes / 4096;
    // One call alone may have been cold.
    return s.calls == 1 && s.replay.pooled > 0 ? std::min(s.own, s.replay.pooled)
                                               : s.steady() - faulting * limits.fault_seconds;
  };
  const auto against_limit = [&](const Site& s) -> double {
    const double floor = floor_seconds(s, limits), seconds = kernel_seconds(s);
    if (!s.on_cpu() || floor == 0 || ours_is_faster(s) ||
        (s.flops() == 0 && Traits::of(s.op).heavy) || seconds < kShortestCall)
      return 0;
    const bool by_flops = floor > s.bytes() / limits.bandwidth;
    return seconds > (by_flops ? kSlowerThanPeak : kSlowerThanMemory) * floor
               ? (seconds - floor) * real(s.calls)
               : 0;
  };
  for (const Group& g : c.by_op(against_limit)) {
    const Site& s = *g.worst;
    const double floor = floor_seconds(s, limits);
    const std::string work = size_text(s.bytes()) +
                             (s.flops() > 0 ? " and " + count_text(s.flops() / 1e6, "MFLOP") : "");
    c.report(g,
             "A call takes " + time_text(kernel_seconds(s)) + ", " +
                 ratio_text(kernel_seconds(s) / floor) + " the " + time_text(floor) +
                 " that this machine needs for its " + work + ". PyTorch chose " + kernel_of(s) +
                 "." + others(g),
             "Cliffless has no faster kernel for this call. Try another layout, dtype or "
             "dimension, or an op that does the same.");
  }
}

}  // namespace cliffless::doctor
