// What the rules are given, and what they make. Each rule is a file in rules/.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "doctor/profile.h"
#include "doctor/work.h"

namespace cliffless::doctor {

struct Finding {
  std::string kind;
  std::string op, shapes, where;
  double seconds = 0;
  std::string evidence, fix;
  bool backward = false;
};

// The sites of one op that a rule objects to.
struct Group {
  const Site* worst = nullptr;
  std::vector<const Site*> sites;
  double seconds = 0, worst_seconds = 0;

  void add(const Site* site, double cost);
  // The sum of a member, or of a function of a site.
  template <class Value>
  double total(const Value& value) const {
    double sum = 0;
    for (const Site* site : sites) sum += static_cast<double>(std::invoke(value, *site));
    return sum;
  }
  Tally tally(Tally Site::*member) const;
};

class Case {
 public:
  // A site's cost in seconds; 0 if the rule has nothing against it.
  using Cost = FunctionRef<double(const Site&)>;

  explicit Case(const Profile& run);

  // Whether a cost is worth a finding: a twentieth of the time in ops, and enough to be sure of.
  bool matters(double seconds) const { return seconds >= 0.05 * busy && seconds >= least_; }
  Group all(Cost cost) const;
  // Those that matter. Calls in a backward pass are a group of their own.
  std::vector<Group> by_op(Cost cost) const;

  void report(const Group& group, std::string evidence, std::string fix);
  bool has_reported(const std::string& op) const;

  const Profile& profile;
  std::vector<const Site*> sites;  // the costliest first
  double busy = 0;
  const char* kind = "";  // of the rule that is running
  std::vector<Finding> findings;
  std::vector<std::string> notes;

 private:
  double least_;
};

struct Rule {
  const char* kind;
  void (*apply)(Case&);
};
const std::vector<Rule>& all_rules();

void slow_kernel(Case& c);
void misattributed_wait(Case& c);
void host_sync(Case& c);
void cpu_fallback(Case& c);
void hidden_copy(Case& c);
void transfer(Case& c);
void wrong_result(Case& c);
void input_bound(Case& c);
void too_small_for_device(Case& c);
void cold_start(Case& c);
void page_faults(Case& c);
void threads(Case& c);
void denormals(Case& c);
void grad_enabled(Case& c);
void better_call(Case& c);
void host_bound(Case& c);

// The part of a site's time that a call of `after` in place of the replay's `stock` would save. It
// is no more than the replays themselves show.
double saving(const Site& site, double after);
inline constexpr const char* kAdviceOnCollectives =
    "Overlap the communication with computation (`async_op=True`, or DDP's buckets), send less "
    "(16-bit gradients, or `no_sync()` while accumulating), and check that no rank arrives late.";

// For evidence: "1.2 ms", "34 MB", "5.6x", "78%", "9 calls", "aten::add at train.py:12".
std::string time_text(double seconds);
std::string size_text(double bytes);
std::string ratio_text(double ratio);
std::string share_text(double share);
std::string count_text(double count, const std::string& noun);
std::string site_text(const Site& site);

// Runs the rules. The costliest finding comes first.
Case diagnose(const Profile& profile);
// The report as JSON; docs/doctor.md lists its fields.
std::string report_of(const Profile& profile);

}  // namespace cliffless::doctor
