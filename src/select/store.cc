#include "select/store.h"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <vector>

#include "core/log.h"
#include "core/platform.h"

namespace cliffless {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

// Far above what the bounds on profiles and plans allow.
constexpr uintmax_t kMaxBytes = 64 << 20;
constexpr int kMaxNesting = 32;

struct Damaged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Profile {
  PlanStore::Stamp stamp;
  std::vector<std::pair<std::string, std::string>> plans;  // oldest first

  // A plan stays valid while its own op keeps its algorithms, whatever happens to other ops.
  bool applies(const std::string& problem, const PlanStore::Stamp& other) const {
    const std::string op = ' ' + problem.substr(0, problem.find(' ')) + ':';
    const auto version_and_op = [&](std::string_view all) {
      const std::string_view own = all.substr(std::min(all.find(op), all.size()));
      return std::pair(all.substr(0, all.find(' ')), own.substr(0, own.find(' ', 1)));
    };
    return stamp.cpu == other.cpu && stamp.host == other.host &&
           version_and_op(stamp.algorithms) == version_and_op(other.algorithms);
  }
};

// Throws Damaged for a file that may be replaced, and other exceptions for one that must stay.
std::vector<Profile> read_profiles(const fs::path& path) {
  if (!fs::exists(path)) return {};
  if (!fs::is_regular_file(path)) throw std::runtime_error("it is not a regular file");
  if (fs::file_size(path) > kMaxBytes) throw std::runtime_error("it is too large for a store");
  if (fs::file_size(path) == 0) return {};
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category());
  try {
    const Json root = Json::parse(file, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kMaxNesting) throw Damaged("nested too deeply");
      return true;
    });
    const Json& version = root.at("version");
    if (version.is_number() && version > PlanStore::kVersion) {
      throw std::runtime_error("it has format version " + version.dump() +
                               ", from a newer release");
    }
    if (version != PlanStore::kVersion) throw Damaged("it has no valid format version");
    std::vector<Profile> profiles;
    for (const Json& entry : root.at("profiles").get_ref<const Json::array_t&>()) {
      Profile& profile = profiles.emplace_back();
      profile.stamp = {entry.at("cpu"), entry.at("host"), entry.at("algorithms")};
      for (const Json& plan : entry.at("plans").get_ref<const Json::array_t&>()) {
        profile.plans.emplace_back(plan.at("problem"), plan.at("algorithm"));
      }
    }
    return profiles;
  } catch (const Json::parse_error& error) {
    throw Damaged("invalid JSON at byte " + std::to_string(error.byte));
  } catch (const Json::exception&) {
    throw Damaged("a field is missing or has the wrong type");
  }
}

std::string to_json(const std::vector<Profile>& profiles) {
  Json root = {{"version", PlanStore::kVersion}, {"profiles", Json::array()}};
  for (const auto& [stamp, plans] : profiles) {
    Json list = Json::array();
    for (const auto& [problem, algorithm] : plans) {
      list.push_back({{"problem", problem}, {"algorithm", algorithm}});
    }
    root["profiles"].push_back({{"cpu", stamp.cpu},
                                {"host", stamp.host},
                                {"algorithms", stamp.algorithms},
                                {"plans", std::move(list)}});
  }
  return root.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class T>
void keep_newest(std::vector<T>& items, size_t limit) {
  if (items.size() > limit) items.erase(items.begin(), items.end() - static_cast<int64_t>(limit));
}

void merge(std::vector<Profile>& profiles, const PlanStore::Stamp& stamp,
           const PlanStore::Plans& plans) {
  const auto is_other = [&](const Profile& profile) { return profile.stamp != stamp; };
  if (std::stable_partition(profiles.begin(), profiles.end(), is_other) == profiles.end()) {
    profiles.push_back({stamp, {}});
  }
  auto& ours = profiles.back().plans;
  std::erase_if(ours, [&](const auto& plan) { return plans.contains(plan.first); });
  ours.insert(ours.end(), plans.begin(), plans.end());
  keep_newest(ours, PlanStore::kMaxPlans);
  keep_newest(profiles, PlanStore::kMaxProfiles);
}

}  // namespace

fs::path PlanStore::default_path() {
  const std::string named = platform::environment("CLIFFLESS_PLANS");
  return named.empty() ? platform::cache_folder() / "plans.json" : fs::path(named);
}

PlanStore::PlanStore(const fs::path& path, Stamp stamp) : stamp_(std::move(stamp)) {
  // The program may change directory later, and a link must lead to the file that is replaced.
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) path_ = path;
}

PlanStore::Plans PlanStore::load() {
  Plans plans;
  try {
    for (const Profile& profile : read_profiles(path_)) {
      for (const auto& [problem, algorithm] : profile.plans) {
        if (profile.applies(problem, stamp_)) plans[problem] = algorithm;
      }
    }
    fs::create_directories(path_.parent_path());
    if (!platform::can_write(path_.parent_path()) ||
        (fs::exists(path_) && !platform::can_write(path_))) {
      throw std::runtime_error("it cannot be written");
    }
  } catch (const Damaged&) {
    save({}, 0.5);
  } catch (const std::exception& error) {
    writable_ = false;
    complain(std::string("is left as it is, and new plans are not saved: ") + error.what());
  }
  return plans;
}

bool PlanStore::save(const Plans& plans, double wait_seconds) {
  if (!writable_) return true;
  try {
    fs::create_directories(path_.parent_path());
    const platform::FileLock lock(path_.string() + ".lock", wait_seconds);
    if (!lock.held()) return false;
    std::vector<Profile> profiles;
    try {
      profiles = read_profiles(path_);
    } catch (const Damaged& damage) {
      // It may be some other file, named by mistake, so it is never overwritten.
      fs::path aside = path_.string() + ".damaged";
      for (int n = 2; fs::exists(aside); ++n)
        aside.replace_extension("damaged" + std::to_string(n));
      fs::rename(path_, aside);
      complain(std::string("is damaged (") + damage.what() + ") and was moved to " +
               aside.string());
    }
    if (plans.empty()) return true;
    merge(profiles, stamp_, plans);
    platform::write_atomically(path_, to_json(profiles));
  } catch (const std::exception& error) {
    writable_ = false;
    complain(std::string("cannot be updated, so new plans are not saved: ") + error.what());
  }
  return true;
}

void PlanStore::complain(const std::string& problem) {
  if (!std::exchange(warned_, true)) warn("the plan store " + path_.string() + " " + problem);
}

}  // namespace cliffless
