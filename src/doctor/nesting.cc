#include "doctor/nesting.h"

#include <utility>

namespace cliffless::doctor {
namespace {

// A longer pause between two calls is other work of the program's, not the way from op to op.
constexpr double kLongestLeadIn = 300e-6;

// A back end's own fallback shows as a round trip of the operands. A native op may copy a few
// lengths both ways, and one that reads a count comes back with less.
bool is_round_trip(const Call& call) {
  return !call.syncs && call.uploads.calls > 0 && call.downloads.calls > 0 &&
         call.computing <= call.on_device / 2 && call.downloads.bytes >= call.site->input_bytes / 4;
}

}  // namespace

void Call::file(double waited) const {
  const double own = std::max(host - waited, on_device);
  if (site->calls++ == 0) site->first = own;
  site->own += own;
  site->host += host;
  site->lead_in += lead_in;
  site->on_device += on_device;
  site->computing += computing;
  if (place < site->places.size()) {
    ++site->places[place].calls;
    site->places[place].seconds += own;
  }
  site->copies.add(copies);
  if (fell_back != nullptr) {
    site->fallback.add({1, own, uploads.bytes + downloads.bytes, fell_back->name});
    return;
  }
  if (syncs) ++site->syncs;
  for (const auto& [mine, total] :
       {std::pair(&uploads, &site->uploads), {&downloads, &site->downloads}}) {
    total->add({mine->calls, std::min(mine->seconds, own), mine->bytes, {}});
  }
}

void Nesting::enter(Op& op, double now, Site* site, size_t place) {
  if (site != nullptr) {
    outermost_ = frames_.size();
    call_ = {site, place, now};
    if (const double pause = now - last_end_; pause > 0 && pause < kLongestLeadIn)
      call_.lead_in = pause;
  }
  if (in_call()) {
    Site& outer = *call_.site;
    // An inner op does so if it has its caller's name, as `_softmax` has that of `softmax`.
    const auto* const caller = site != nullptr ? nullptr : frames_[outermost_].op;
    const bool stands_for_call = caller == nullptr || caller->traits.asks_copy ||
                                 op.name.find(stem_of(caller->name)) != op.name.npos;
    outer.covered |= op.traits.covered || (op.traits.cheap_covered && stands_for_call);
    if (op.traits.backend != nullptr && outer.backend.empty()) outer.backend = op.traits.backend;
    call_.syncs |= op.traits.syncs;
    // Reading one value is a sync, whichever way it is done.
    if (op.traits.falls_back && site == nullptr &&
        innermost().name != "aten::_local_scalar_dense" &&
        !frames_[outermost_].op->traits.asks_copy) {
      call_.fell_back = &innermost();
    }
  }
  frames_.push_back({&op, now});
}

std::optional<Call> Nesting::leave(double now) {
  const Frame frame = frames_.back();
  frames_.pop_back();
  const double seconds = std::max(now - frame.start, 0.0);
  ++frame.op->calls;
  frame.op->host += std::max(seconds - frame.inside, 0.0);
  if (frame.tally != nullptr) frame.tally->seconds += std::max(seconds, frame.on_device);
  if (!frames_.empty()) frames_.back().inside += seconds;
  if (!in_call() || frames_.size() != outermost_) return std::nullopt;

  Call call = std::exchange(call_, {});
  call.host = seconds;
  const Traits& traits = frame.op->traits;
  last_end_ = now;
  if (call.fell_back == nullptr && !traits.asks_copy && is_round_trip(call))
    call.fell_back = frame.op;
  call.reads_values = call.syncs;
  call.syncs = (call.syncs && !call.site->on_cpu()) || call.downloads.calls > 0;
  return call;
}

void Nesting::transfer(bool upload, double bytes) {
  if (!in_call()) return;
  Tally& tally = upload ? call_.uploads : call_.downloads;
  tally.add({1, 0, bytes, {}});
  frames_.back().tally = &tally;
}

bool Nesting::copy_is_hidden(bool of_view) const {
  if (!in_call() || frames_[outermost_].op->traits.asks_copy || frames_.size() < outermost_ + 2)
    return false;
  return of_view || frames_[frames_.size() - 2].op->traits.lays_out;
}

void Nesting::hidden_copy(double bytes, const char* reason) {
  call_.copies.add({1, 0, bytes, reason});
  frames_.back().tally = &call_.copies;
}

void Nesting::device_work(double seconds) {
  innermost().on_device += seconds;
  frames_.back().on_device += seconds;
  if (in_call()) call_.on_device += seconds;
}

void Nesting::exclude(double seconds) {
  for (Frame& frame : frames_) frame.start += seconds;
  last_end_ += seconds;
}

}  // namespace cliffless::doctor
