// The plan store: winners, kept between runs in one JSON file that processes share.
// docs/selection.md describes the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace cliffless {

class PlanStore {
 public:
  static constexpr int kVersion = 1;
  static constexpr size_t kMaxProfiles = 8;
  static constexpr size_t kMaxPlans = 4096;  // per profile

  // A plan holds only for the conditions it was measured under.
  struct Stamp {
    std::string cpu;
    std::string host;  // the torch build
    std::string algorithms;

    bool operator==(const Stamp&) const = default;
  };

  // From a problem string to the name of an algorithm.
  using Plans = std::map<std::string, std::string>;

  // CLIFFLESS_PLANS, or plans.json in the cache folder.
  static std::filesystem::path default_path();

  // No method throws. The first fault of any kind prints a warning, and later ones are silent.
  PlanStore(const std::filesystem::path& path, Stamp stamp);

  Plans load();

  // Adds `plans` to whatever the file holds by now. Returns false if another process was writing
  // for all of `wait_seconds`, so that a later attempt makes sense.
  bool save(const Plans& plans, double wait_seconds);

 private:
  void complain(const std::string& problem);

  std::filesystem::path path_;
  Stamp stamp_;
  bool writable_ = true;
  bool warned_ = false;
};

}  // namespace cliffless
