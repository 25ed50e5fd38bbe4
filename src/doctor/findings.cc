#include "doctor/findings.h"

#include <cmath>
#include <cstdio>

namespace cliffless::doctor {
namespace {

std::string formatted(const char* format, double value) {
  char text[400];
  std::snprintf(text, sizeof text, format, value);
  return text;
}

std::string three_digits(double value) { return formatted(value >= 100 ? "%.0f" : "%.3g", value); }

}  // namespace

void Group::add(const Site* site, double cost) {
  sites.push_back(site);
  seconds += cost;
  if (cost > worst_seconds) worst_seconds = cost, worst = site;
}

Tally Group::tally(Tally Site::*member) const {
  Tally sum{.what = (worst->*member).what};
  for (const Site* site : sites) sum.add(site->*member);
  return sum;
}

// A trace is often cut down to one short step, where a recording would be noise.
Case::Case(const Profile& run)
    : profile(run), notes(run.notes), least_(run.limits.cpus > 0 ? 2e-3 : 20e-6) {
  for (const auto& [key, site] : profile.sites) {
    if (site.calls > 0) sites.push_back(&site);
    busy += site.own;
  }
  std::ranges::sort(sites, {}, [](const Site* s) { return std::pair(-s->own, s->key); });
}

Group Case::all(Cost cost) const {
  Group group;
  for (const Site* site : sites) {
    if (const double seconds = cost(*site); seconds > 0) group.add(site, seconds);
  }
  return group;
}

std::vector<Group> Case::by_op(Cost cost) const {
  std::map<std::pair<std::string, bool>, Group> groups;
  for (const Site* site : sites) {
    if (const double seconds = cost(*site); seconds > 0)
      groups[{site->op, site->backward}].add(site, seconds);
  }
  std::vector<Group> result;
  for (const auto& [op, group] : groups) {
    if (matters(group.seconds)) result.push_back(group);
  }
  return result;
}

void Case::report(const Group& group, std::string evidence, std::string fix) {
  Finding finding{kind, "", "", "", group.seconds, std::move(evidence), std::move(fix)};
  if (const Site* site = group.worst) {
    finding.op = site->op, finding.shapes = site->shapes(), finding.where = site->where();
    finding.backward = site->backward;
    if (site->in_worker) finding.evidence += " This runs in a DataLoader worker.";
  }
  findings.push_back(std::move(finding));
}

bool Case::has_reported(const std::string& op) const {
  return std::ranges::find(findings, op, &Finding::op) != findings.end();
}

const std::vector<Rule>& all_rules() {
  static const std::vector<Rule> rules = {
      {"wrong-result", &wrong_result},
      {"misattributed-wait", &misattributed_wait},
      {"cpu-fallback", &cpu_fallback},
      {"slow-kernel", &slow_kernel},
      {"host-sync", &host_sync},
      {"hidden-copy", &hidden_copy},
      {"transfer", &transfer},
      {"input-bound", &input_bound},
      {"too-small-for-device", &too_small_for_device},
      {"cold-start", &cold_start},
      {"page-faults", &page_faults},
      {"threads", &threads},
      {"denormals", &denormals},
      {"grad-enabled", &grad_enabled},
      {"better-call", &better_call},
      {"host-bound", &host_bound},
  };
  return rules;
}

Case diagnose(const Profile& profile) {
  Case c(profile);
  for (const Rule& rule : all_rules()) {
    c.kind = rule.kind;
    rule.apply(c);
  }
  std::ranges::stable_sort(c.findings, std::greater(), &Finding::seconds);
  return c;
}

double saving(const Site& site, double after) {
  const double before = site.replay.stock;
  return after < before
             ? std::min(site.own, before * static_cast<double>(site.calls)) * (1 - after / before)
             : 0;
}

std::string time_text(double seconds) {
  return seconds >= 1      ? three_digits(seconds) + " s"
         : seconds >= 1e-3 ? three_digits(seconds * 1e3) + " ms"
                           : three_digits(seconds * 1e6) + " us";
}

std::string size_text(double bytes) {
  int power = 0;
  for (; bytes >= 1000 && power < 4; ++power) bytes /= 1000;
  constexpr const char* kUnits[] = {" bytes", " kB", " MB", " GB", " TB"};
  return three_digits(bytes) + kUnits[power];
}

std::string ratio_text(double ratio) { return formatted(ratio >= 10 ? "%.0fx" : "%.1fx", ratio); }
std::string share_text(double share) { return formatted("%.0f%%", 100 * share); }
std::string count_text(double count, const std::string& noun) {
  return formatted("%.0f ", count) + noun + (std::round(count) == 1 ? "" : "s");
}
std::string site_text(const Site& site) {
  const std::string name = site.op + (site.backward ? " (backward)" : "");
  return site.where().empty() ? name : name + " at " + site.where();
}

}  // namespace cliffless::doctor
