#include "doctor/recording.h"

#include <fstream>
#include <sstream>

#include "core/log.h"
#include "core/platform.h"
#include "doctor/json.h"
#include "select/selector.h"

namespace cliffless::doctor {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostSampleBytes = 64 << 20;
// Each wake-up takes a core from a thread that the others then wait for.
constexpr auto kPoll = std::chrono::milliseconds(200);

double now() { return Selector::steady_seconds(); }

// A process id can come again in a long run.
std::string unique_name() {
  return std::to_string(platform::process_id()) + '-' +
         std::to_string(static_cast<int64_t>(now() * 1e6));
}

void add_shapes(const Site& site, nlohmann::json& arguments) {
  for (const Argument& a : site.arguments) {
    arguments["Input Dims"].push_back(a.sizes);
    arguments["Input Strides"].push_back(a.strides);
    arguments["Input type"].push_back(a.dtype);
  }
}

}  // namespace

std::atomic<Location (*)()> locator{nullptr};

Recording::Recording(Options given)
    : options(std::move(given)),
      stem_(options.folder / unique_name()),
      watcher_([this] { watch(); }) {}

void Recording::finish() {
  {
    const std::lock_guard lock(mutex);
    if (std::exchange(finishing_, true)) return;
  }
  wake_.notify_one();
  watcher_.join();
}

bool Recording::observe(double time) {
  double origin = origin_.load(std::memory_order_relaxed);
  if (origin == 0 && origin_.compare_exchange_strong(origin, time)) origin = time;
  return options.window.holds(std::max(time - origin, 0.0));
}

std::string Recording::save_sample(const void* data, int64_t bytes) {
  const int64_t before = sample_bytes_.fetch_add(bytes + 4096);
  if (before > kMostSampleBytes) return "";
  const fs::path path = stem_.string() + '-' + std::to_string(before) + ".sample";
  std::ofstream file(path, std::ios::binary);
  return file.write(static_cast<const char*>(data), bytes).flush() ? path.filename().string() : "";
}

void Recording::trace(const Event& event) {
  if (++traced_ <= kMostEvents) events_.push_back(event);
  if (traced_ == kMostEvents + 1)
    profile.note("The saved trace holds the first million events of each process.");
}

// One event a line, each with a comma after it.
std::string Recording::take_events() {
  std::unique_lock lock(mutex);
  const std::vector<Event> events = std::exchange(events_, {});
  lock.unlock();
  const int64_t pid = platform::process_id();
  std::string text;
  for (const Event& e : events) {
    nlohmann::json json = {{"ph", "X"},
                           {"cat", is_loader_scope(e.op->name) ? "user_annotation" : "cpu_op"},
                           {"name", e.op->name},
                           {"pid", pid},
                           {"tid", e.thread},
                           {"ts", e.start * 1e6},
                           {"dur", e.seconds * 1e6}};
    if (e.thread < 0) {
      json["args"]["correlation"] = pid << 24 | ++launches_;
      nlohmann::json launch = json;
      launch.update({{"cat", "cuda_runtime"},
                     {"name", e.blocked > 0 ? "Synchronize" : "Launch"},
                     {"tid", e.launcher},
                     {"ts", e.launched * 1e6 + 0.005},
                     {"dur", std::max(e.blocked * 1e6 - 0.01, 0.0)}});
      text += dump(launch) + ",\n";
      json.update({{"cat", "kernel"}, {"tid", "device"}});
    } else if (e.site != nullptr) {
      lock.lock();
      add_shapes(*e.site, json["args"]);
      json["args"]["where"] = e.site->places[e.place].where;
      json["args"]["module"] = e.site->places[e.place].module;
      lock.unlock();
    }
    text += dump(json) + ",\n";
  }
  return text;
}

void Recording::save() {
  std::unique_lock lock(mutex);
  Profile copy = profile;
  double end = latest;
  for (const auto& [site, place, start] : activities) {
    if (site == nullptr) continue;
    end = now();
    Call{&copy.sites[site->key], place, start, end - start}.file();
    copy.ending.push_back({site->key, end - start, "running"});
  }
  if (copy.ending.empty() && !last.state.empty()) copy.ending.push_back(last);
  (in_worker ? copy.workers : copy.processes) = end > 0 ? 1 : 0;
  if (!in_worker) copy.seconds = std::max(end - origin_ - options.window.skip - overhead, 0.0);
  lock.unlock();

  if (options.trace) std::ofstream(stem_.string() + ".events", std::ios::app) << take_events();
  // Not synced: only this run reads it.
  const fs::path draft = stem_.string() + ".draft";
  if (!(std::ofstream(draft) << to_text(copy) << std::flush))
    throw std::runtime_error("cannot write " + draft.string());
  fs::rename(draft, stem_.string() + ".profile");
}

void Recording::watch() {
  try {
    save();  // which tells the doctor that this process exists
    for (double due = now() + 0.5;;) {
      std::unique_lock lock(mutex);
      const bool ending = wake_.wait_for(lock, kPoll, [&] { return finishing_; });
      lock.unlock();
      const double start = now();
      if (ending || fs::exists(options.folder / "stop")) break;
      if (start < due) continue;
      save();
      due = now() + std::max(0.5, 200 * (now() - start));
    }
    stopped_ = true;
    save();
    const std::ofstream done(stem_.string() + ".done");
  } catch (const std::exception& error) {
    stopped_ = true;
    // A process may outlive the doctor, and its folder.
    if (std::error_code code; fs::exists(options.folder, code))
      warn(std::string("the recording ends here: ") + error.what());
  }
}

Profile gather(const fs::path& folder) {
  Profile all;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != ".profile") continue;
    std::ostringstream text;
    text << std::ifstream(entry.path()).rdbuf();
    all.add(from_text(text.str()));
  }
  all.limits = Limits::measure();
  return all;
}

}  // namespace cliffless::doctor
