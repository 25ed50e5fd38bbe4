// An op that is slower than another algorithm, far slower than the CPU's limit, or known to be
// slow.
#include "core/integer.h"
#include "doctor/findings.h"
#include "doctor/known_faults.h"

namespace cliffless::doctor {
namespace {

// Sound kernels for functions such as tanh reach a fifth of the limit.
constexpr double kSlowerThanPeak = 8, kSlowerThanMemory = 10;
constexpr double kShortestCall = 300e-6;

bool ours_is_faster(const Replay& r) { return r.ran_ours() && r.kernel() >= kTellingGain * r.ours; }

std::string kernel_of(const Site& s) {
  return s.backend.empty() ? "its native CPU kernel" : s.backend;
}

std::string others(const Group& g) {
  return g.sites.size() > 1
             ? " The cost includes " + count_text(real(std::ssize(g.sites) - 1), "more shape") + "."
             : "";
}

void against_ours(Case& c) {
  for (const Group& g : c.by_op(
           [](const Site& s) { return ours_is_faster(s.replay) ? saving(s, s.replay.ours) : 0; })) {
    const Replay& r = g.worst->replay;
    c.report(g,
             "PyTorch chose " + kernel_of(*g.worst) + ". Replayed, a call takes " +
                 time_text(r.stock) + ", and " + time_text(r.ours) + " with Cliffless's " +
                 r.algorithm + " kernel." + others(g),
             "Start the program with `cliffless run`: this call was " +
                 ratio_text(r.stock / r.ours) + " faster with it.");
  }
}

// The program's calls may have been cold, or have waited for threads, which a replay shows.
double kernel_seconds(const Site& s, const Limits& limits) {
  const double faults = s.calls > 1 ? real(s.faults) / real(s.calls - 1) : s.output_bytes / 4096;
  const double recorded = s.steady() - faults * limits.fault_seconds;
  return s.replay.stock > 0 ? std::min(s.steady(), s.replay.kernel()) : recorded;
}

std::string fix_without_kernel(const Replay& r) {
  if (const double ours = r.ours > 0 ? r.ours : r.pooled;
      ours > 0 && r.stock >= kTellingGain * ours)
    return "Start the program with `cliffless run`: this call was " + ratio_text(r.stock / ours) +
           " faster with it.";
  const std::string measured =
      r.stock == 0 ? "This call was not replayed, so no faster way is known."
                   : "No replay was " + ratio_text(kTellingGain) + " faster: not with Cliffless" +
                         (r.tried.empty() ? "" : ", nor with " + r.tried) + ".";
  return measured + " Keep its result if the arguments repeat, or give it less data.";
}

void against_limit(Case& c) {
  const Limits& limits = c.profile.limits;
  const auto cost = [&](const Site& s) -> double {
    const double floor = floor_seconds(s, limits), seconds = kernel_seconds(s, limits);
    const bool has_fix = ours_is_faster(s.replay) || s.replay.has_better_call();
    if (!s.on_cpu() || floor == 0 || has_fix || seconds < kShortestCall) return 0;
    const bool by_bytes = floor <= s.bytes() / limits.bandwidth;
    return seconds > (by_bytes ? kSlowerThanMemory : kSlowerThanPeak) * floor
               ? (seconds - floor) * real(s.calls)
               : 0;
  };
  for (const Group& g : c.by_op(cost)) {
    const Site& s = *g.worst;
    const double floor = floor_seconds(s, limits), seconds = kernel_seconds(s, limits);
    const Work work = work_of(s).value_or(Work());
    c.report(g,
             "A call takes " + time_text(seconds) + ", " + ratio_text(seconds / floor) + " the " +
                 time_text(floor) + " that this machine needs for its " + size_text(s.bytes()) +
                 (work.flops + work.steps > 0 ? " and its arithmetic" : "") + ". PyTorch chose " +
                 kernel_of(s) + "." + others(g),
             fix_without_kernel(s.replay));
  }
}

void known_to_be_slow(Case& c) {
  const auto fault = [&](const Site& s) { return mps_fault_of(s.op, c.profile.torchvision); };
  for (const Group& g :
       c.by_op([&](const Site& s) { return s.on_mps() && fault(s) != nullptr ? s.own : 0; })) {
    if (!c.has_reported(g.worst->op))
      c.report(g, fault(*g.worst)->evidence(), fault(*g.worst)->fix());
  }
}

}  // namespace

void slow_kernel(Case& c) {
  known_to_be_slow(c);
  against_ours(c);
  against_limit(c);
}

}  // namespace cliffless::doctor
