#include "simd/machine.h"

#include <cctype>
#include <utility>

#include "cliffless/error.h"
#include "core/log.h"
#include "core/parallel.h"
#include "core/platform.h"
#include "simd/targets.h"

namespace cliffless {
namespace {

thread_local Pace current_pace;

// Those that this build holds and this CPU runs, best first.
const std::vector<std::pair<int64_t, std::string>>& targets() {
  static const auto* const all = [] {
    auto* found = new std::vector<std::pair<int64_t, std::string>>;
    for (int64_t bits = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET; bits != 0;
         bits &= bits - 1) {
      const int64_t bit = bits & -bits;
      std::string name = hwy::TargetName(bit);
      if (name.starts_with("AVX3")) name.replace(0, 4, "AVX512");
      for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
      found->emplace_back(bit, name);
    }
    return found;
  }();
  return *all;
}

Machine choose(std::string_view wanted) {
  std::string known;
  for (const auto& [bit, name] : targets()) {
    if (wanted.empty() || wanted == name) {
      // Highway re-derives its choice from the supported set, so the others are taken out of it.
      hwy::DisableTargets(~bit);
      hwy::GetChosenTarget().Update(bit);
      return {name.c_str(), abilities_of(bit).vector_bytes, abilities_of(bit).registers,
              platform::cache_bytes(1), platform::cache_bytes(2)};
    }
    known += (known.empty() ? "" : ", ") + name;
  }
  throw Error("no SIMD target '" + std::string(wanted) + "' on this CPU; it has " + known);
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
  for (const auto& target : targets()) names.push_back(target.second);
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
