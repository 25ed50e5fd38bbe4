#include "doctor/profile.h"

#include <numeric>

#include "core/integer.h"
#include "core/platform.h"
#include "simd/limits.h"

namespace cliffless::doctor {
namespace {

constexpr size_t kMostPlaces = 128;

std::string joined(const std::vector<int64_t>& values, const char* separator) {
  std::string text;
  for (const int64_t value : values)
    text += (text.empty() ? "" : separator) + std::to_string(value);
  return text;
}

bool is_row_major(const Argument& a) {
  int64_t expected = 1;
  for (size_t dim = std::min(a.sizes.size(), a.strides.size()); dim-- > 0;) {
    if (a.sizes[dim] != 1 && a.strides[dim] != expected) return false;
    if (__builtin_mul_overflow(expected, a.sizes[dim], &expected)) return false;
  }
  return true;
}

void add_shapes(const std::vector<Argument>& arguments, std::string& text) {
  for (const Argument& a : arguments) {
    add_shapes(a.items, text);
    if (!a.is_tensor()) continue;
    text += (text.empty() ? "" : ", ") + a.dtype + "[" + joined(a.sizes, "x") + "]";
    if (!is_row_major(a)) text += " strides (" + joined(a.strides, ",") + ")";
    if (a.offset != 0) text += " offset " + std::to_string(a.offset);
  }
}

double bytes_of(const std::vector<Argument>& arguments) {
  double bytes = 0;
  for (const Argument& a : arguments) bytes += real(a.bytes) + bytes_of(a.items);
  return bytes;
}

}  // namespace

double Argument::elements() const {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<double>());
}

void Tally::add(const Tally& other) {
  calls += other.calls;
  seconds += other.seconds;
  bytes += other.bytes;
  if (what.empty()) what = other.what;
}

double Site::waited() const {
  return std::accumulate(waits.begin(), waits.end(), 0.0,
                         [](double sum, const auto& wait) { return sum + wait.second; });
}

double Site::bytes() const { return std::max(input_bytes, bytes_of(arguments)) + output_bytes; }

std::string Site::shapes() const {
  std::string text;
  add_shapes(arguments, text);
  return text;
}

std::string Site::where() const {
  std::map<std::string, double> lines;
  for (const Place& p : places) lines[p.where] += p.seconds;
  const auto best = std::ranges::max_element(lines, {}, [](const auto& l) { return l.second; });
  return best == lines.end() ? "" : best->first;
}

size_t Site::place(const std::string& where, const std::string& module) {
  const auto found = std::ranges::find_if(
      places, [&](const Place& p) { return p.where == where && p.module == module; });
  if (found != places.end()) return found - places.begin();
  if (places.size() == kMostPlaces) places.push_back({"", "(other modules)"});
  if (places.size() < kMostPlaces) places.push_back({where, module});
  return places.size() - 1;
}

void Site::add(const Site& other) {
  calls += other.calls;
  host += other.host;
  on_device += other.on_device;
  computing += other.computing;
  own += other.own;
  first = std::max(first, other.first);
  for (const auto& [cause, seconds] : other.waits) waits[cause] += seconds;
  lead_in += other.lead_in;
  syncs += other.syncs;
  for (const auto tally : {&Site::fallback, &Site::copies, &Site::uploads, &Site::downloads})
    (this->*tally).add(other.*tally);
  faults += other.faults;
  graph_nodes += other.graph_nodes;
  denormal_share = std::max(denormal_share, other.denormal_share);
  verified += other.verified;
  error = std::max(error, other.error);
  for (const Place& p : other.places) {
    Place& mine = places[place(p.where, p.module)];
    mine.calls += p.calls;
    mine.seconds += p.seconds;
  }
}

Limits Limits::measure() {
  constexpr int64_t kBytes = 128 << 20;
  return {platform::cpu_quota(), peak_flops(DType::kFloat32), kBytes / reading_seconds(kBytes),
          platform::page_fault_seconds()};
}

Op& Profile::op(std::string_view name) {
  if (const auto found = ops.find(name); found != ops.end()) return found->second;
  if (ops.size() >= kMostOps) name = "(other names)";
  return ops
      .try_emplace(std::string(name), Op{std::string(name), Traits::of(name), NameHash()(name)})
      .first->second;
}

Site& Profile::site(Op& op, uint64_t signature) {
  uint64_t key = mix(op.hash, signature);
  if (const auto found = sites.find(key); found != sites.end()) return found->second;
  const bool full = sites.size() >= kMostSites || op.sites >= static_cast<int64_t>(kMostSitesPerOp);
  if (full) key = op.hash;
  Site& site = sites[key];
  site.key = key;
  if (!full) {
    ++op.sites;
  } else if (site.op.empty()) {
    site.op = op.name;
    note(
        "There were too many shapes to tell apart. The later ones of an op share a row without "
        "shapes.");
  }
  return site;
}

void Profile::add(const Profile& other) {
  for (const auto& [name, theirs] : other.ops) {
    Op& mine = op(name);
    mine.calls += theirs.calls;
    mine.host += theirs.host;
    mine.on_device += theirs.on_device;
  }
  for (const auto& [key, theirs] : other.sites) {
    if (const auto [mine, added] = sites.try_emplace(key, theirs); !added) mine->second.add(theirs);
  }
  seconds += other.seconds;
  processes += other.processes;
  workers += other.workers;
  loader.add(other.loader);
  for (const auto& [name, theirs] : other.optimizers) optimizers[name].steps.add(theirs.steps);
  backward_nodes += other.backward_nodes;
  ending.insert(ending.end(), other.ending.begin(), other.ending.end());
  for (const std::string& text : other.notes) note(text);
}

void Profile::note(const std::string& text) {
  if (std::find(notes.begin(), notes.end(), text) == notes.end()) notes.push_back(text);
}

}  // namespace cliffless::doctor
