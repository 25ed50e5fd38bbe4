#include "simd/machine.h"

#include <hwy/targets.h>

#include <utility>

#include "cliffless/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/platform.h"

namespace cliffless {
namespace {

struct Target {
  int64_t bit;
  const char* name;
  int vector_bytes;
  int registers;
};

constexpr Target kTargets[] = {
    {HWY_AVX3, "avx512", 64, 32},
    {HWY_AVX2, "avx2", 32, 16},
    {HWY_SSSE3, "ssse3", 16, 16},
    {HWY_NEON, "neon", 16, 32},
};

thread_local Pace current_pace;

int64_t runnable_targets() {
  static const int64_t targets = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET;
  return targets;
}

Machine choose(std::string_view name) {
  std::string known;
  for (const Target& target : kTargets) {
    if ((target.bit & runnable_targets()) == 0) continue;
    if (name.empty() || name == target.name) {
      // Highway re-derives its choice from the supported set, so the others are taken out of it.
      hwy::DisableTargets(~target.bit);
      hwy::GetChosenTarget().Update(target.bit);
      return {target.name, target.vector_bytes, target.registers, platform::cache_bytes(1),
              platform::cache_bytes(2)};
    }
    known += (known.empty() ? "" : ", ") + std::string(target.name);
  }
  throw Error("no SIMD target '" + std::string(name) + "' on this CPU; it has " + known);
}

Machine& current() {
  static Machine chosen = [] {
    try {
      return choose(platform::environment("CLIFFLESS_SIMD"));
    } catch (const Error& error) {
      warn(std::string("CLIFFLESS_SIMD is ignored: ") + error.what());
      return choose("");
    }
  }();
  return chosen;
}

}  // namespace

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const Target& target : kTargets) {
    if ((target.bit & runnable_targets()) != 0) names.emplace_back(target.name);
  }
  return names;
}

void use_simd_target(std::string_view name) {
  Machine& chosen = current();
  chosen = choose(name);
}

const Machine& machine() { return current(); }

AtPace::AtPace(const Pace& pace) : outer_(std::exchange(current_pace, pace)) {}
AtPace::~AtPace() { current_pace = outer_; }

double memory_seconds(double bytes) {
  const Pace pace = current_pace;
  const double nominal = bytes / (bytes < 1e6 ? 100e9 : bytes < 24e6 ? 50e9 : 25e9);
  return nominal * (bytes < 1e6 ? pace.own_cache : pace.memory) / pace.cycle;
}

double threaded(double seconds) {
  const int workers = workers_for(seconds);
  return workers == 1 ? seconds : seconds / workers + 1.5e-6;
}

}  // namespace cliffless
