// What one process records. A background thread saves it to a folder as it grows, so the report
// survives an op that never returns and a process that is killed.
//
// The folder holds a .profile file for each process, an .events file for --trace, and samples of
// arguments. When a file named `stop` appears, each process saves once more and stops recording.
// The doctor creates it before it interrupts the program, to learn which op was running.
#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <list>
#include <mutex>
#include <thread>

#include "doctor/nesting.h"
#include "doctor/trace.h"

namespace cliffless::doctor {

// Where the calling thread is in the user's program.
struct Location {
  std::string where, module;
  bool in_worker = false;
};
// Set by whoever can read the program's stack.
extern std::atomic<Location (*)()> locator;

class Recording {
 public:
  static constexpr int64_t kMostEvents = 1'000'000;

  struct Options {
    std::filesystem::path folder;
    Window window;
    bool verify = false;
    bool trace = false;
  };
  explicit Recording(Options given);
  ~Recording() { finish(); }

  // Saves it for the last time.
  void finish();
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

  // Saves an argument's data for replays. Returns the file's name, or "" if the write failed or the
  // samples have reached their total size limit.
  std::string save_sample(const void* data, int64_t bytes);

  // Whether `now` is within `options.window`, which is counted from the first call of this.
  bool observe(double now);

  // The members below are guarded by `mutex`.

  // The outermost call that a thread is running now; `site` is null if there is none.
  struct Activity {
    Site* site = nullptr;
    size_t place = 0;
    double start = 0;
  };
  struct Event {
    const Op* op;
    const Site* site;  // of an outermost call
    size_t place;
    double start, seconds;
    int thread;  // -1 for a device
    int launcher = 0;
    double launched = 0;
    double blocked = 0;  // how long the launch kept the host waiting
  };
  void trace(const Event& event);

  const Options options;
  std::mutex mutex;
  Profile profile;
  std::list<Activity> activities;
  Running last;         // the latest call to end
  double latest = 0;    // the time of that
  double overhead = 0;  // seconds spent checking results
  bool in_worker = false;

 private:
  void watch();
  void save();
  std::string take_events();

  const std::filesystem::path stem_;
  std::atomic<double> origin_{0};
  std::atomic<bool> stopped_{false};
  std::atomic<int64_t> sample_bytes_{0};
  std::vector<Event> events_;
  int64_t traced_ = 0, launches_ = 0;
  bool finishing_ = false;
  std::condition_variable wake_;
  std::thread watcher_;
};

// The profile of all processes that recorded to a folder, with this machine's limits.
Profile gather(const std::filesystem::path& folder);

}  // namespace cliffless::doctor
