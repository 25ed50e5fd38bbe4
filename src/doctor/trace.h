// Saved PyTorch traces, in Chrome's JSON format, plain or gzipped.
#pragma once

#include <deque>
#include <filesystem>
#include <limits>
#include <set>

#include "doctor/profile.h"

namespace cliffless::doctor {

// In seconds from the first op.
struct Window {
  double skip = 0;
  double duration = std::numeric_limits<double>::infinity();

  bool holds(double seconds) const { return seconds >= skip && seconds < skip + duration; }
};

// The events that matter, in 32 bytes each.
struct Trace {
  static constexpr size_t kMostEvents = 24'000'000;
  static constexpr size_t kMostDepth = 64;           // of the JSON
  static constexpr size_t kLongestValue = 32 << 20;  // bytes

  // On the host, enclosing kinds come first.
  enum class Kind : uint8_t {
    kLoader,
    kPython,
    kOp,
    kLaunch,
    kGraphLaunch,
    kWait,
    kKernel,
    kUpload,
    kDownload
  };
  struct Event {
    double start, duration;  // microseconds
    int64_t detail;          // an op's signature, or the correlation of a launch and its work
    uint32_t value;          // a name, or the bytes of a transfer
    uint16_t thread;
    Kind kind;

    double end() const { return start + duration; }
  };

  std::deque<Event> host, device;
  std::vector<std::string> names;
  std::vector<std::vector<Argument>> signatures;
  std::vector<std::string> notes;
};

// Reads the file as a stream. What precedes a fault in it is kept, with a note. Throws Error if it
// cannot be read or is no trace. `libraries` are the top-level Python modules that are not the
// user's.
using Libraries = std::set<std::string, std::less<>>;
Trace read_trace(const std::filesystem::path& path, const Libraries& libraries = {});

Profile profile_of(Trace trace, Window window = {});

}  // namespace cliffless::doctor
