// No exception leaves these functions.
#include <cmath>
#include <mutex>

#include "core/log.h"
#include "core/platform.h"
#include "doctor/findings.h"
#include "doctor/recording.h"
#include "entry.h"
#include "select/stats_json.h"
#include "settings.h"

#ifndef CLIFFLESS_TORCH_BUILD
#define CLIFFLESS_TORCH_BUILD "libtorch"
#endif

namespace cliffless::adapter {
namespace {

const char* lasting(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

std::mutex report_mutex;
std::filesystem::path report_folder;

}  // namespace
}  // namespace cliffless::adapter

const char* cliffless_enable() {
  using namespace cliffless;
  if (const char* failure = cliffless_install(CLIFFLESS_TORCH_BUILD)) return failure;
  try {
    configure(Settings::defaults());
    return nullptr;
  } catch (const std::exception& error) {
    return adapter::lasting(error.what());
  }
}

void cliffless_disable() { cliffless::configure({}); }

const char* cliffless_stats() {
  try {
    return cliffless::adapter::lasting(cliffless::stats_json());
  } catch (const std::exception&) {
    return "[]";
  }
}

const char* cliffless_start_report() {
  using namespace cliffless;
  if (const char* failure = cliffless_install(CLIFFLESS_TORCH_BUILD)) return failure;
  try {
    const std::lock_guard lock(adapter::report_mutex);
    const std::filesystem::path folder = platform::make_temporary_folder();
    if (!cliffless_start_recording(folder.c_str(), 0, INFINITY, false, false)) {
      std::filesystem::remove(folder);
      return "a recording is under way already";
    }
    adapter::report_folder = folder;
    return nullptr;
  } catch (const std::exception& error) {
    return adapter::lasting(error.what());
  }
}

const char* cliffless_report() {
  using namespace cliffless;
  try {
    const std::lock_guard lock(adapter::report_mutex);
    const std::filesystem::path folder = std::exchange(adapter::report_folder, {});
    if (folder.empty()) return nullptr;
    cliffless_stop_recording();
    const doctor::Profile profile = doctor::gather(folder);
    std::filesystem::remove_all(folder);
    return adapter::lasting(doctor::report_of(profile));
  } catch (const std::exception& error) {
    warn(std::string("there is no report: ") + error.what());
    return nullptr;
  }
}
