// The totals of a run, by op and by Site. A profile's size is bounded, however long the run. The
// recorder and the trace reader both make one, and it is the only input of the rules in rules/.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "doctor/traits.h"

namespace cliffless::doctor {

// A tensor, a list of them, or another value.
struct Argument {
  std::string dtype;  // as PyTorch names it: "float32"; empty unless this is a tensor
  std::string device;
  std::vector<int64_t> sizes, strides;
  int64_t offset = 0;
  int64_t bytes = 0;    // of its distinct elements
  std::string sample;   // a file with its first elements in memory, if speed depends on them
  std::string literal;  // JSON, for a value that has such a form
  std::vector<Argument> items;

  bool is_tensor() const { return !dtype.empty(); }
  double elements() const;
};

// Totals for one kind of event inside a site's calls, such as copies or uploads.
struct Tally {
  int64_t calls = 0;
  double seconds = 0;
  double bytes = 0;
  std::string what;

  void add(const Tally& other);
};

struct Place {
  std::string where;   // file:line
  std::string module;  // such as "ResNet.layer1.0.conv1"
  int64_t calls = 0;
  double seconds = 0;
};

// A replay must be this much faster to be reported.
inline constexpr double kTellingGain = 1.5;

// Times of one call of a site, measured afterwards in another process; 0 if not measured.
struct Replay {
  double stock = 0;
  double pooled = 0;    // with Cliffless's memory pool alone
  double ours = 0;      // with its kernels too
  double retuned = 0;   // with as many threads as there are CPUs
  double denormal = 0;  // with the site's share of denormal inputs
  std::string algorithm;
  double serial = 0;   // on one thread
  double better = 0;   // of the fastest other way to write the call
  std::string advice;  // what to write for that
  std::string tried;   // the kinds of other ways, as "another layout and another dtype"

  // PyTorch's kernel, without page faults or threads that only get in each other's way.
  double kernel() const {
    double least = stock;
    for (const double seconds : {pooled, serial})
      least = seconds > 0 ? std::min(least, seconds) : least;
    return least;
  }
  bool has_better_call() const { return better > 0 && stock >= kTellingGain * better; }
  bool ran_ours() const { return ours > 0 && algorithm != "stock"; }
};

// A site is all outermost calls of one op with one signature (the arguments' shapes, strides and so
// on), from any source line. The time of the ops that they call is charged to them.
struct Site {
  uint64_t key = 0;
  std::string op, overload;
  std::vector<Argument> arguments;
  std::string device = "cpu";
  std::string backend;
  bool in_loader = false;
  bool in_worker = false;  // a DataLoader's process
  bool backward = false;
  bool covered = false;    // Cliffless has a kernel for what it does
  bool cliffless = false;  // Cliffless was enabled
  bool onednn = true;
  int threads = 0;

  int64_t calls = 0;
  double host = 0;  // seconds, as a profiler shows them: with the waits
  double on_device = 0;
  double computing = 0;  // see Call
  double own = 0;    // true time: per call, the longer of host time without waits and device time
  double first = 0;  // the first call's own time
  std::map<uint64_t, double> waits;  // by the site whose device work was waited for
  // In a trace without a device's timeline: the time that only a wait explains, and for the work
  // of other sites, the mean of that time in the syncs that followed it.
  double blind_wait = 0;
  std::map<uint64_t, double> suspects;
  double lead_in = 0;  // the short pauses before its calls, in which Python runs
  int64_t syncs = 0;
  Tally fallback, copies, uploads, downloads;
  int64_t faults = 0;  // page faults, after the first call
  int64_t graph_nodes = 0;
  double input_bytes = 0, output_elements = 0, output_bytes = 0;
  double inner_flops = 0;  // of the matrix products that its first call made
  double denormal_share = 0;
  int64_t verified = 0;
  double error = 0;  // the largest of those checks that failed
  std::vector<Place> places;
  Replay replay;

  double waited() const;
  // The mean own time of the calls after the first, or that of the only call.
  double steady() const {
    return calls > 1 ? std::max(own - first, 0.0) / static_cast<double>(calls - 1) : own;
  }
  bool on_cpu() const { return device == "cpu"; }
  bool on_mps() const { return device.starts_with("mps"); }

  double bytes() const;  // read and written by one call, at least
  std::string shapes() const;
  std::string where() const;  // its costliest place

  // The index of a place, which is added if need be.
  size_t place(const std::string& where, const std::string& module);
  void add(const Site& other);
};

// Totals for one op name, whether the program or another op called it.
struct Op {
  std::string name;
  Traits traits;
  uint64_t hash = 0;
  int64_t sites = 0;

  int64_t calls = 0;
  double host = 0;       // without the ops inside it
  double on_device = 0;  // of the work that it launched itself
};

// The steps of one class of optimiser. A replay has times for a part of its parameters.
struct Optimizer {
  Tally steps;  // `what` is their line
  Replay replay;
};

// The op in which a run ended.
struct Running {
  uint64_t site = 0;
  double seconds = 0;
  std::string state;  // "running", "raised" or "finished"
};

// All 0 for a trace, whose machine is unknown.
struct Limits {
  int cpus = 0;
  double core_flops = 0;  // a second, in float32
  double bandwidth = 0;   // bytes a second, from memory to one core
  double fault_seconds = 0;

  static Limits measure();
};

struct Profile {
  static constexpr size_t kMostOps = 8192, kMostSites = 4096, kMostSitesPerOp = 512;

  // Names past the limit share one entry. References stay valid.
  Op& op(std::string_view name);
  // Finds or adds a site. A new one has an empty `op`, and the caller fills it in. Past the limits,
  // an op's new signatures all share one site, whose `op` is already set.
  Site& site(Op& op, uint64_t signature);
  // Adds another process of the same run.
  void add(const Profile& other);

  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::unordered_map<std::string, Op, NameHash, std::equal_to<>> ops;
  std::unordered_map<uint64_t, Site> sites;

  double seconds = 0;  // from the first op to the last, summed over `processes`
  int processes = 0;   // not counting DataLoader workers
  int workers = 0;
  Tally loader;  // waiting for batches
  std::map<std::string, Optimizer> optimizers;
  double communicating = 0;  // seconds in which a device ran collectives, and nothing else
  int64_t backward_nodes = 0;
  std::vector<Running> ending;
  std::vector<std::string> notes;
  Limits limits;
  std::string torchvision;  // its version, if that is known

  void note(const std::string& text);
};

inline uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 29;
}

// The form in which processes hand each other profiles. It is not stored.
std::string to_text(const Profile& profile);
Profile from_text(std::string_view text);

}  // namespace cliffless::doctor
