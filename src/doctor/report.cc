#include "doctor/findings.h"
#include "doctor/json.h"

namespace cliffless::doctor {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;

json summary_of(const Case& c) {
  double covered = 0, other = 0, saved = 0, tried = 0;
  double most = 0;  // if covered ops and page faults took no time
  for (const Site* site : c.sites) {
    if (site->in_worker) continue;
    const Replay& r = site->replay;
    const bool is_ours = (site->covered && site->on_cpu()) || r.ran_ours();
    (is_ours ? covered : other) += site->own;
    const double with_us = r.ours > 0 ? r.ours : r.pooled;
    const double replayed = with_us > 0 && r.stock > 1.1 * with_us ? saving(*site, with_us) : 0;
    tried += with_us > 0 ? site->own : 0;
    const double faulting =
        std::min(static_cast<double>(site->faults) * c.profile.limits.fault_seconds, site->own);
    saved += replayed;
    most += is_ours ? site->own : std::max(replayed, faulting);
  }
  // Threads and devices overlap, so the ops can add up to more than the run.
  const double whole = std::max({c.profile.seconds, covered + other, 1e-12});
  const auto gain = [&](double seconds) { return whole / std::max(whole - seconds, 1e-3 * whole); };
  return {{"covered_seconds", covered},
          {"other_seconds", other},
          {"outside_seconds", whole - covered - other},
          {"best_gain", gain(most)},
          {"replayed_seconds", tried},
          {"replayed_gain", saved > 0 ? json(gain(saved)) : json()}};
}

json ops_of(const Profile& profile) {
  std::vector<const Op*> ops;
  for (const auto& [name, op] : profile.ops) {
    if (op.calls > 0) ops.push_back(&op);
  }
  std::ranges::sort(ops, {},
                    [](const Op* op) { return std::pair(-(op->host + op->on_device), op->name); });
  json rows = json::array();
  for (const Op* op : ops)
    rows.push_back({{"name", op->name},
                    {"calls", op->calls},
                    {"host_seconds", op->host},
                    {"device_seconds", op->on_device}});
  return rows;
}

json calls_of(const Case& c) {
  json rows = json::array();
  for (const Site* site : c.sites) {
    rows.push_back({{"op", site->op},
                    {"shapes", site->shapes()},
                    {"device", site->device},
                    {"where", site->where()},
                    {"calls", site->calls},
                    {"apparent_seconds", site->host},
                    {"true_seconds", site->own},
                    {"in_worker", site->in_worker},
                    {"backward", site->backward}});
  }
  return rows;
}

json modules_of(const Case& c) {
  std::map<std::string, Tally> modules;
  for (const Site* site : c.sites) {
    for (const Place& place : site->places)
      modules[place.module].add({place.calls, place.seconds, 0, {}});
  }
  std::vector<std::pair<std::string, Tally>> sorted(modules.begin(), modules.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& m) { return m.second.seconds; });
  json rows = json::array();
  for (const auto& [name, tally] : sorted)
    rows.push_back({{"name", name}, {"calls", tally.calls}, {"true_seconds", tally.seconds}});
  return rows;
}

json last_ops_of(const Profile& profile) {
  json rows = json::array();
  for (const auto& [key, seconds, state] : profile.ending) {
    const auto found = profile.sites.find(key);
    if (found == profile.sites.end()) continue;
    const Site& site = found->second;
    rows.push_back({{"op", site.op},
                    {"shapes", site.shapes()},
                    {"where", site.where()},
                    {"seconds", seconds},
                    {"state", state},
                    {"in_worker", site.in_worker}});
  }
  return rows;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, kind, op, shapes, seconds, where, evidence, fix,
                                   backward)

std::string report_of(const Profile& profile) {
  const Case c = diagnose(profile);
  return dump({{"version", kVersion},
               {"seconds", profile.seconds},
               {"summary", summary_of(c)},
               {"findings", c.findings},
               {"ops", ops_of(profile)},
               {"calls", calls_of(c)},
               {"modules", modules_of(c)},
               {"last_ops", last_ops_of(profile)},
               {"notes", c.notes}});
}

}  // namespace cliffless::doctor
