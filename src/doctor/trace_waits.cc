#include "doctor/trace_waits.h"

#include <cmath>
#include <utility>

#include "core/integer.h"

namespace cliffless::doctor {
namespace {

constexpr double kPerMicrosecond = 1e-6;
constexpr size_t kMostSuspects = 256;

// Where streams overlap, the time goes to the work that started first. Returns the busy time.
double lay_end_to_end(std::deque<Span>& work) {
  std::ranges::sort(work, {}, &Span::start);
  double busy = 0;
  for (size_t i = 0; i < work.size(); ++i) {
    if (i > 0) work[i].start = std::max(work[i].start, work[i - 1].end);
    work[i].end = std::max(work[i].end, work[i].start);
    busy += work[i].end - work[i].start;
  }
  return busy;
}

// A site's own time was summed before its waits were known.
void take_out(Site& site, double waited) {
  const double before = site.own;
  site.own = std::min(before, std::max(site.host - waited, site.on_device));
  site.first = site.own / real(std::max<int64_t>(site.calls, 1));
  for (Place& place : site.places) place.seconds *= site.own / std::max(before, 1e-12);
  for (Tally* tally : {&site.fallback, &site.uploads, &site.downloads})
    tally->seconds = std::min(tally->seconds, site.own);
}

// What the slowest CPU might need for a call that syncs. It is infinite if the sizes are unknown.
double allowed_seconds(const Site& site) {
  const std::string_view stem = stem_of(site.op);
  const bool is_scalar = matches(stem, "item _local_scalar_dense is_nonzero");
  if (site.arguments.empty() && !is_scalar) return HUGE_VAL;
  double elements = 0;
  for (const Argument& a : site.arguments) elements += a.elements();
  return 2e-3 + elements * (matches(stem, "*unique* *nms") ? 100e-6 : 100e-9);
}

}  // namespace

void charge_waits(Profile& profile, std::deque<Span> work, const std::deque<Span>& syncs,
                  const std::deque<Span>& stalls) {
  if (work.empty()) return;
  lay_end_to_end(work);
  std::map<Site*, double> waited;
  for (const auto* waits : {&syncs, &stalls}) {
    for (const auto& [start, end, site] : *waits) {
      for (auto it = std::ranges::upper_bound(work, start, {}, &Span::end);
           it != work.end() && it->start < end; ++it) {
        const double overlap =
            (std::min(it->end, end) - std::max(it->start, start)) * kPerMicrosecond;
        waited[site] += overlap;
        if (it->site != site) site->waits[it->site->key] += overlap;
      }
    }
  }
  // A sync before all of the trace's work can only wait for work that was queued earlier.
  for (const auto& [start, end, site] : syncs) {
    const double early = (std::min(end, work[0].start) - start) * kPerMicrosecond;
    if (early < 1e-3) continue;
    Op& op = profile.op("(work from before the trace)");
    Site& earlier = profile.site(op, 0);
    earlier.op = op.name;
    waited[site] += early;
    site->waits[earlier.key] += early;
    profile.note(
        "At its start, the host waits for device work that was queued before the trace began.");
  }
  for (const auto& [site, seconds] : waited) take_out(*site, seconds);
}

double exposed_communication(const Profile& profile, const std::deque<Span>& work) {
  const auto computes = [&](const Span& span) {
    return !profile.ops.at(span.site->op).traits.communicates;
  };
  if (std::ranges::none_of(profile.ops,
                           [](const auto& entry) { return entry.second.traits.communicates; }))
    return 0;
  std::deque<Span> all = work, computing;
  std::ranges::copy_if(work, std::back_inserter(computing), computes);
  return (lay_end_to_end(all) - lay_end_to_end(computing)) * kPerMicrosecond;
}

void BlindWaits::add(const Call& call, const Traits& traits) {
  Site& site = *call.site;
  const bool may_download = traits.asks_copy && matches(stem_of(site.op), "to _to_copy copy");
  const double waited =
      call.reads_values || may_download ? std::max(call.host - allowed_seconds(site), 0.0) : 0;
  if (waited == 0 && !call.reads_values) {
    if (!traits.is_view && queued_.size() < kMostSuspects) queued_.insert(&site);
    return;
  }
  site.blind_wait += waited;
  waits_[site.key] += waited > 0 ? 1 : 0;
  lacks_sizes_ |= site.arguments.empty() && waited == 0 && call.host > 0.02;
  for (const Site* suspect : std::exchange(queued_, {})) {
    ++records_[suspect->key].syncs;
    records_[suspect->key].waited += waited;
    if (waited > 0 && site.suspects.size() < kMostSuspects) site.suspects[suspect->key] = 0;
  }
}

bool BlindWaits::charge(Profile& profile, bool has_device) {
  if (lacks_sizes_)
    profile.note(
        "A slow call may be waiting for a device. Record with `record_shapes=True`, so that its "
        "size can tell.");
  // On a CPU, a call now and then is slow because its thread was not running.
  double all = 0;
  int64_t count = 0;
  for (auto& [key, site] : profile.sites) {
    if (!has_device && 2 * waits_[key] < site.calls) site.blind_wait = 0;
    all += site.blind_wait;
    count += site.blind_wait > 0 ? waits_[key] : 0;
  }
  const bool is_sure = all > 0.1 * profile.seconds && (count >= 3 || all > 0.1);
  for (auto& [key, site] : profile.sites) {
    if (!is_sure) site.blind_wait = 0;
    if (site.blind_wait > 0) take_out(site, site.blind_wait);
    for (auto& [suspect, seconds] : site.suspects)
      seconds = records_[suspect].waited / real(records_[suspect].syncs);
  }
  return is_sure;
}

}  // namespace cliffless::doctor
