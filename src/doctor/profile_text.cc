#include "doctor/json.h"
#include "doctor/profile.h"

namespace cliffless::doctor {

#define CLIFFLESS_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT
CLIFFLESS_FIELDS(Argument, dtype, device, sizes, strides, offset, bytes, sample, literal, items)
CLIFFLESS_FIELDS(Tally, calls, seconds, bytes, what)
CLIFFLESS_FIELDS(Place, where, module, calls, seconds)
CLIFFLESS_FIELDS(Replay, stock, pooled, ours, retuned, denormal, algorithm, serial, better, advice,
                 tried)
CLIFFLESS_FIELDS(Optimizer, steps, replay)
CLIFFLESS_FIELDS(Site, key, op, overload, arguments, device, backend, in_loader, in_worker, covered,
                 cliffless, onednn, threads, calls, host, on_device, own, first, waits, syncs,
                 fallback, copies, uploads, downloads, faults, graph_nodes, output_elements,
                 output_bytes, denormal_share, verified, error, places, replay, backward,
                 blind_wait, suspects, lead_in, computing, input_bytes, inner_flops)
CLIFFLESS_FIELDS(Op, name, calls, host, on_device)
CLIFFLESS_FIELDS(Running, site, seconds, state)
CLIFFLESS_FIELDS(Limits, cpus, core_flops, bandwidth, fault_seconds)
CLIFFLESS_FIELDS(Profile, seconds, processes, workers, loader, optimizers, communicating,
                 backward_nodes, ending, notes, limits, torchvision)

std::string to_text(const Profile& profile) {
  nlohmann::json json = profile;
  json["ops"] = json["sites"] = nlohmann::json::array();
  for (const auto& entry : profile.ops) json["ops"].push_back(entry.second);
  for (const auto& entry : profile.sites) json["sites"].push_back(entry.second);
  return dump(json);
}

Profile from_text(std::string_view text) {
  const auto json = nlohmann::json::parse(text);
  auto profile = json.get<Profile>();
  for (const Op& op : json.at("ops").get<std::vector<Op>>()) profile.ops[op.name] = op;
  for (const Site& site : json.at("sites").get<std::vector<Site>>()) profile.sites[site.key] = site;
  return profile;
}

}  // namespace cliffless::doctor
