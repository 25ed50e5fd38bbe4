#include "settings.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <memory>
#include <mutex>
#include <sstream>

#include "core/log.h"
#include "core/platform.h"
#include "core/pool.h"
#include "ops/ops.h"
#include "select/selector.h"
#include "simd/limits.h"
#include "simd/machine.h"

namespace cliffless {
namespace {

constexpr int64_t kLeastElements = 8192;

std::mutex settings_mutex;
Settings current_settings;

bool names_an_op(const std::string& name) {
  return std::ranges::any_of(all_ops(), [&](const OpInfo* op) { return name == op->name; });
}

// "winograd" names winograd_4x4 and the rest of its family. An op's name means the op alone.
Candidates algorithms_named(const OpInfo& op, const std::string& name) {
  Candidates named = 0;
  for (size_t i = kStock + 1; i < op.candidates.size(); ++i) {
    const std::string_view algorithm = op.candidates[i];
    if (algorithm == name || algorithm.starts_with(name + '_')) named |= Candidates{1} << i;
  }
  return names_an_op(name) ? 0 : named;
}

void check_excludable(const std::string& name) {
  if (std::ranges::any_of(all_ops(), [&](const OpInfo* op) { return algorithms_named(*op, name); }))
    return;
  try {
    find_op(name);
  } catch (const Error& error) {
    throw Error(std::string(error.what()) +
                ". Nor is it an algorithm; `cliffless info` lists those");
  }
}

Settings from_environment() {
  Settings result{true, {}, platform::environment("CLIFFLESS_GPU") == "1", Pool::default_cap()};
  std::string names = platform::environment("CLIFFLESS_EXCLUDE");
  std::replace(names.begin(), names.end(), ',', ' ');
  std::istringstream words(names);
  for (std::string name; words >> name;) {
    try {
      check_excludable(name);
      result.exclude.push_back(name);
    } catch (const Error& error) {
      warn(std::string("CLIFFLESS_EXCLUDE: ") + error.what());
    }
  }
  if (const std::string size = platform::environment("CLIFFLESS_POOL"); !size.empty()) {
    try {
      result.pool_bytes = parse_size(size);
    } catch (const Error& error) {
      warn(std::string("CLIFFLESS_POOL is ignored: ") + error.what());
    }
  }
  return result;
}

}  // namespace

std::atomic<bool> is_enabled{false}, uses_gpu{false};

std::atomic<int64_t> least_elements{kLeastElements};

const Settings& Settings::defaults() {
  static const Settings defaults = from_environment();
  return defaults;
}

Settings settings() {
  const std::lock_guard lock(settings_mutex);
  return current_settings;
}

void configure(const Settings& wanted) {
  for (const std::string& name : wanted.exclude) check_excludable(name);
  const std::lock_guard lock(settings_mutex);
  for (OpInfo* op : all_ops()) {
    op->excluded = std::count(wanted.exclude.begin(), wanted.exclude.end(), op->name) > 0;
    Candidates excluded = 0;
    for (const std::string& name : wanted.exclude) excluded |= algorithms_named(*op, name);
    op->excluded_candidates = excluded;
  }
  Pool::global().set_cap(wanted.enabled ? wanted.pool_bytes : 0);
  uses_gpu = wanted.gpu;
  is_enabled = wanted.enabled;
  current_settings = wanted;
}

int force(OpInfo& op, int candidate) {
  const std::lock_guard lock(settings_mutex);
  const int before = op.forced.exchange(candidate);
  const bool asked = std::ranges::any_of(
      all_ops(), [](const OpInfo* one) { return one->coverage.is_cheap && one->forced > kStock; });
  least_elements = asked ? 2 : kLeastElements;
  return before;
}

size_t parse_size(const std::string& text) {
  std::istringstream in(text);
  in.imbue(std::locale::classic());
  double number = -1;
  std::string unit;
  std::string rest;
  const bool numeric = static_cast<bool>(in >> number);
  in >> unit >> rest;
  for (char& letter : unit)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  const std::string prefixes[] = {"", "K", "M", "G", "T"};
  for (int power = 0; power < 5 && numeric && rest.empty(); ++power) {
    const std::string& prefix = prefixes[power];
    const double bytes = std::ldexp(number, 10 * power);
    if ((unit == prefix || unit == prefix + "B" || unit == prefix + "IB") && bytes >= 0 &&
        bytes < 1e18) {
      return static_cast<size_t>(bytes);
    }
  }
  throw Error("'" + text + "' is not a size such as 0, 512M or 2G");
}

void open_plans(const std::string& host) {
  std::string algorithms = CLIFFLESS_VERSION;
  for (const OpInfo* op : all_ops()) {
    algorithms += std::string(" ") + op->name;
    for (size_t i = 1; i < op->candidates.size(); ++i) {
      algorithms += std::string(i == 1 ? ":" : ",") + op->candidates[i];
    }
  }
  Selector::global().set_tuning(platform::environment("CLIFFLESS_TUNE") == "1");
  PlanStore::Stamp stamp{platform::cpu_name() + " " + machine().simd, host, algorithms};
  Selector::global().open(std::make_unique<PlanStore>(PlanStore::default_path(), std::move(stamp)),
                          measure_pace());
}

}  // namespace cliffless
