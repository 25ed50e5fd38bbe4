#include "doctor/recorder.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/SequenceNumber.h>

#include <bit>

#include "core/platform.h"
#include "settings.h"

namespace cliffless::adapter {
namespace {

// Every call is located while that has taken less than this, plus this share of the time so far.
constexpr double kFreeLooks = 5e-3, kShareOfLooks = 0.002;
// Otherwise, once in this much of a site's time, on average. A look takes up to 0.4 ms.
constexpr double kSecondsPerLook = 0.1;
constexpr double kLongCall = 100e-6;         // for which a system call is not too much
constexpr int64_t kSampledBytes = 16 << 10;  // smaller calls are sampled only if they are slow
constexpr uint64_t kCallsPerFaultCount = 4;  // at a site that had none at the last count
constexpr size_t kMostPending = 2048;

double clock_now() { return Selector::steady_seconds(); }

// The lock is free meanwhile: the work may block, or call ops.
template <class Work>
auto unlocked(std::unique_lock<std::mutex>& lock, const Work& work) {
  struct Relock {
    std::unique_lock<std::mutex>& lock;
    ~Relock() { lock.lock(); }
  };
  lock.unlock();
  const Relock relock{lock};
  return work();
}

Session::OpFacts facts_of(const at::RecordFunction& function) {
  const auto name = function.operator_name();
  const auto handle = name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  if (!handle) return {};
  const auto& results = handle->schema().returns();
  const c10::AliasInfo* alias = results.empty() ? nullptr : results[0].alias_info();
  return {Verification::suits(*handle) ? handle : std::nullopt,
          alias != nullptr && !alias->isWrite()};
}

// The forms with an addend have it first, and two factors for the terms as well.
double flops_of_product(Values arguments) {
  std::vector<at::Tensor> tensors;
  for_each_tensor(arguments, [&](const at::Tensor& t) { tensors.push_back(t); });
  const size_t first = arguments.size() > 3 ? 1 : 0;
  if (tensors.size() < first + 2 || !std::ranges::all_of(tensors, &is_ordinary) ||
      tensors[first + 1].dim() == 0)
    return 0;
  return 2 * static_cast<double>(tensors[first].numel()) *
         static_cast<double>(tensors[first + 1].size(-1));
}

}  // namespace

void Session::settle(Device& device, size_t most) {
  auto& pending = device.pending;
  while (!pending.empty() && (pending.size() > most || pending.front().whole.done())) {
    auto& [call, op, thread, whole, copies] = pending.front();
    op->on_device += call.on_device = whole.seconds();
    for (const DeviceSpan& copy : copies) call.copies.seconds += copy.seconds();
    device.busy_until = std::max(device.busy_until, call.start) + call.on_device;
    if (options.trace)
      trace({op, nullptr, 0, device.busy_until - call.on_device, call.on_device, -1, thread,
             call.start, call.syncs ? call.host : 0});
    device.queue.file(call, false);
    pending.pop_front();
  }
}

Recorder::Recorder(std::shared_ptr<Session> session) : session_(std::move(session)) {
  const Lock lock(session_->mutex);
  activity_ = session_->activities.emplace(session_->activities.end());
  thread_ = session_->threads++;
}

Recorder::~Recorder() {
  const Lock lock(session_->mutex);
  session_->activities.erase(activity_);
}

void Recorder::optimizer_scope(const at::RecordFunction& function, bool entering) {
  const double now = clock_now();
  // The step of a subclass may call that of its base.
  if (entering && step_.function == nullptr) step_ = {&function, now, session_->observe(now)};
  if (entering || step_.function != &function) return;
  step_.function = nullptr;
  if (!step_.counted) return;
  Lock lock(session_->mutex);
  doctor::Tally& steps =
      session_->profile.optimizers[std::string(doctor::optimizer_of(function.name()))].steps;
  steps.add({1, now - step_.start, 0, steps.what.empty() ? locate(lock).where : ""});
}

void Recorder::scope(const at::RecordFunction& function, bool entering) {
  if (!doctor::optimizer_of(function.name()).empty()) return optimizer_scope(function, entering);
  const double now = clock_now();
  if (entering) {
    if (doctor::is_loader_scope(function.name()))
      loaders_.push_back({&function, now, session_->observe(now)});
    return;
  }
  if (loaders_.empty() || loaders_.back().function != &function) return;
  const Frame frame = loaders_.back();
  loaders_.pop_back();
  if (!frame.counted || !loaders_.empty()) return;
  Lock lock(session_->mutex);
  doctor::Profile& profile = session_->profile;
  profile.loader.add(
      {1, now - frame.start, 0, profile.loader.what.empty() ? locate(lock).where : ""});
  session_->latest = now;
  if (session_->options.trace)
    session_->trace(
        {&profile.op(function.name()), nullptr, 0, frame.start, now - frame.start, thread_});
}

void Recorder::enter(const at::RecordFunction& function) {
  if (function.scope() == at::RecordScope::USER_SCOPE) return scope(function, true);
  if (function.isAsync()) return;
  const double now = clock_now();
  const bool is_node = function.scope() == at::RecordScope::BACKWARD_FUNCTION;
  const Frame* outer = frames_.empty() ? nullptr : &frames_.back();
  // What is inside an op goes with that op.
  Frame frame{&function, now,
              outer != nullptr && outer->is_operator ? outer->counted : session_->observe(now),
              outer != nullptr && outer->is_operator};
  frame.sequence = is_node ? function.seqNr() : outer != nullptr ? outer->sequence : -1;

  Lock lock(session_->mutex);
  if (is_node) ++session_->profile.backward_nodes;
  // In a step with a closure, the optimiser's own work comes after the backward pass.
  if (frame.sequence >= 0) step_.start = now;
  doctor::Op& op = session_->profile.op(function.name());
  frame.is_operator |= op.traits.is_operator;
  if (frame.counted && op.traits.is_operator && !nesting_.in_call()) {
    start_call(function, op, frame.sequence, lock);
    frame.start = activity_->start;
  } else if (frame.counted) {
    // Work that the outer op has launched so far is not the copy's.
    if (op.traits.is_copy && nesting_.in_call() && !current_.device.is_cpu()) drain(lock);
    nesting_.enter(op, frame.start = op.traits.is_copy ? clock_now() : now);
    if (op.traits.multiplies && nesting_.in_call() && nesting_.call().site->calls == 0)
      nesting_.call().site->inner_flops += flops_of_product(function.inputs());
  }
  if (frame.counted && op.traits.is_copy) frame.timed_copy = inspect_copy(function.inputs());
  frames_.push_back(frame);
}

void Recorder::start_call(const at::RecordFunction& function, doctor::Op& op, int64_t node,
                          Lock& lock) {
  const double began = clock_now();
  Session& s = *session_;
  const Values arguments = function.inputs();
  auto known = s.op_facts.find(&op);
  if (known == s.op_facts.end())
    known = s.op_facts.emplace(&op, unlocked(lock, [&] { return facts_of(function); })).first;
  const bool is_view = current_.is_view = known->second.is_view;
  if (s.site_facts.empty()) locate(lock);  // which finds out whether this is a worker
  const Signature signature(arguments, !is_view);
  const bool enabled = is_enabled.load(std::memory_order_relaxed),
             onednn = at::globalContext().userEnabledMkldnn();
  const int threads = at::get_num_threads();
  const uint64_t setting = threads * 32 + (node >= 0 ? 16 : 0) + (enabled ? 8 : 0) +
                           (onednn ? 4 : 0) + (s.in_worker ? 2 : 0) + (loaders_.empty() ? 0 : 1);
  doctor::Site& site = s.profile.site(op, doctor::mix(signature.hash, setting));
  const bool may_sample = signature.device.is_cpu() && !is_view;
  const bool is_large = signature.bytes >= kSampledBytes;
  if (site.op.empty()) {
    site.op = op.name, site.overload = function.overload_name(),
    site.device = signature.device.str();
    site.threads = threads, site.cliffless = enabled, site.onednn = onednn;
    site.in_worker = s.in_worker, site.in_loader = !loaders_.empty();
    site.backward = node >= 0;
    site.input_bytes = static_cast<double>(signature.bytes);
    site.arguments =
        describe_arguments(arguments, may_sample && is_large ? &s : nullptr, op.traits.by_value);
  } else if (may_sample && !is_large && site.calls == 2 && site.steady() > kLongCall &&
             !site.arguments.empty()) {
    site.arguments = describe_arguments(arguments, &s, op.traits.by_value);
  }
  Session::SiteFacts& facts = s.site_facts[&site];
  const size_t place = place_of(site, facts, node, lock);
  const auto turn = static_cast<uint64_t>(++facts.started);
  if (is_large && !is_view && !op.traits.asks_copy && std::has_single_bit(turn) &&
      std::countr_zero(turn) % 4 == 1) {
    site.denormal_share = denormal_share(arguments);
  }

  current_.facts = &facts;
  current_.device = signature.device;
  current_.exceptions = std::uncaught_exceptions();
  current_.storages.clear();
  for_each_tensor(arguments, [&](const at::Tensor& t) {
    if (t.has_storage())
      current_.storages.push_back(t.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl());
  });
  if (s.options.verify && std::has_single_bit(turn) && std::countr_zero(turn) % 3 == 0) {
    const double start = clock_now();
    unlocked(lock, [&] {
      // Overloads share a name, and not a schema.
      if (const auto handle = facts_of(function).verifiable)
        current_.check = Verification::prepare(*handle, arguments);
    });
    s.overhead += clock_now() - start;
  }
  current_.timed = nullptr;
  if (!signature.device.is_cpu()) watch_device(lock);
  current_.sequence = static_cast<int64_t>(at::sequence_number::peek());
  const bool is_long = site.calls > 0 && site.host > kLongCall * static_cast<double>(site.calls);
  const bool may_fault = facts.had_faults || turn % kCallsPerFaultCount == 0;
  current_.faults = site.on_cpu() && is_long && may_fault ? platform::page_faults() : -1;

  const double now = clock_now();
  nesting_.exclude(now - began);
  nesting_.enter(op, now, &site, place);
  *activity_ = {&site, place, now};
}

doctor::Location Recorder::locate(Lock& lock) {
  const auto find = doctor::locator.load();
  const double start = clock_now();
  doctor::Location location = find != nullptr ? unlocked(lock, find) : doctor::Location{};
  session_->looking += clock_now() - start;
  session_->in_worker |= location.in_worker;
  return location;
}

size_t Recorder::place_of(doctor::Site& site, Session::SiteFacts& facts, int64_t node, Lock& lock) {
  // A backward op belongs where its forward op was called.
  if (const Session::Origin& origin = session_->origins[node & (session_->origins.size() - 1)];
      node >= 0 && origin.sequence == node) {
    const doctor::Place place = origin.site->places[origin.place];
    return site.place(place.where, place.module);
  }
  const bool affordable =
      session_->looking <
      kFreeLooks + kShareOfLooks * std::max(session_->latest - session_->began, 0.0);
  if (facts.started == 0 || affordable || facts.until_look < 0) {
    const doctor::Location location = locate(lock);
    facts.place = site.place(location.where, location.module);
    // At random intervals, which cannot fall in step with the program's loop.
    random_ = doctor::mix(random_, 1) + 1;
    facts.until_look = kSecondsPerLook * static_cast<double>(random_ >> 56) / 128;
  }
  return facts.place;
}

void Recorder::watch_device(Lock& lock) {
  Session& s = *session_;
  if (!current_.device.has_index() && c10::impl::hasDeviceGuardImpl(current_.device.type())) {
    current_.device = unlocked(
        lock, [&] { return c10::impl::VirtualGuardImpl(current_.device.type()).getDevice(); });
  }
  if (!s.devices.contains(current_.device)) {
    const DeviceTiming timing = unlocked(lock, [&] { return probe_timing(current_.device); });
    s.devices.try_emplace(current_.device, Session::Device{timing});
    const std::string name = c10::DeviceTypeName(current_.device.type(), true);
    if (timing == DeviceTiming::kDrain) {
      s.profile.note(
          "The " + name +
          " device has no timeline, so the doctor waited for it after each op. Overlap between "
          "host and device is lost, and waits are those that the ops would have had.");
    } else if (timing == DeviceTiming::kNone) {
      s.profile.note(
          "The " + name +
          " device's work cannot be timed op by op. It is charged to the ops that make it run.");
    }
  }
  Session::Device& device = s.devices.at(current_.device);
  if (device.timing == DeviceTiming::kTimeline) current_.span = DeviceSpan::open(current_.device);
  if (device.timing == DeviceTiming::kDrain || current_.span) current_.timed = &device;
}

// Returns whether the copy is a hidden one.
bool Recorder::inspect_copy(Values arguments) {
  if (!nesting_.in_call() || arguments.size() < 2 || !arguments[0].isTensor() ||
      !arguments[1].isTensor())
    return false;
  const at::Tensor &to = arguments[0].toTensor(), &from = arguments[1].toTensor();
  if (!to.defined() || !from.defined() || !is_ordinary(to) || !is_ordinary(from)) return false;
  const auto bytes = static_cast<double>(from.numel() * from.element_size());
  if (to.is_cpu() != from.is_cpu()) {
    nesting_.transfer(from.is_cpu(), bytes);
    return false;
  }
  const auto& storages = current_.storages;
  if (!from.has_storage() ||
      std::find(storages.begin(), storages.end(),
                from.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl()) ==
          storages.end())
    return false;
  const bool relaid = to.numel() == from.numel() && to.strides() != from.strides();
  if (!relaid && from.storage_offset() == 0) return false;
  // A broadcast into the result, as of a bias, is the op's own work.
  if (!nesting_.copy_is_hidden(distinct_bytes(from) == to.numel() * from.element_size()))
    return false;
  nesting_.hidden_copy(bytes, !relaid ? "a view that has only a storage offset"
                              : from.is_non_overlapping_and_dense()
                                  ? "an argument into another layout"
                                  : "a strided view");
  if (current_.span) {
    if (auto span = DeviceSpan::open(current_.device)) current_.copies.push_back(std::move(*span));
  }
  return true;
}

// Waits for a device without a timeline, and charges the seconds, which it returns, to the
// innermost op.
double Recorder::drain(Lock& lock) {
  if (current_.timed == nullptr || current_.timed->timing != DeviceTiming::kDrain) return 0;
  const double start = clock_now();
  unlocked(lock, [&] {
    c10::impl::VirtualGuardImpl(current_.device.type()).synchronizeDevice(current_.device.index());
  });
  const double seconds = clock_now() - start;
  nesting_.device_work(seconds);
  nesting_.exclude(seconds);
  current_.timed->drained += seconds;
  if (session_->options.trace)
    session_->trace(
        {&nesting_.innermost(), nullptr, 0, start, seconds, -1, thread_, frames_.back().start});
  return seconds;
}

void Recorder::leave(const at::RecordFunction& function) {
  if (function.scope() == at::RecordScope::USER_SCOPE) return scope(function, false);
  if (frames_.empty() || frames_.back().function != &function)
    return;  // it began before the recording
  const Frame frame = frames_.back();
  if (!frame.counted) return frames_.pop_back();
  double now = clock_now();
  const double returned = now;
  Lock lock(session_->mutex);
  const bool outermost =
      nesting_.in_call() && (frames_.size() == 1 || !frames_[frames_.size() - 2].is_operator);
  if (frame.timed_copy && !current_.copies.empty()) current_.copies.back().close();
  if (outermost || frame.timed_copy) now += drain(lock);
  frames_.pop_back();
  doctor::Op& op = nesting_.innermost();
  const auto call = nesting_.leave(now);
  if (session_->options.trace)
    session_->trace({&op, call ? call->site : nullptr, call ? call->place : 0, frame.start,
                     returned - frame.start, thread_});
  session_->latest = now;
  if (call) finish_call(function, op, *call, lock);
}

void Recorder::finish_call(const at::RecordFunction& function, doctor::Op& op, doctor::Call call,
                           Lock& lock) {
  Session& s = *session_;
  doctor::Site& site = *call.site;
  const bool raised = std::uncaught_exceptions() > current_.exceptions;
  const Values results(function.outputs().data(), function.outputs().size());
  *activity_ = {};
  s.last = {site.key, call.host + call.on_device, raised ? "raised" : "finished"};
  current_.facts->until_look -= call.host + call.on_device;
  if (current_.faults >= 0) {
    const int64_t faults = platform::page_faults() - current_.faults;
    site.faults += faults;
    current_.facts->had_faults = faults > 0;
  }
  if (site.output_bytes == 0 && !current_.is_view) {
    for_each_tensor(results, [&](const at::Tensor& t) {
      if (!is_ordinary(t)) return;
      if (site.output_bytes == 0) site.output_elements = static_cast<double>(t.numel());
      site.output_bytes += static_cast<double>(distinct_bytes(t));
    });
  }
  for (int64_t node = current_.sequence, end = static_cast<int64_t>(at::sequence_number::peek());
       node < end; ++node) {
    s.origins[node & (s.origins.size() - 1)] = {node, &site, call.place};
    ++site.graph_nodes;
  }
  // A lazy device copies without aten::copy_.
  if (call.fell_back != nullptr)
    call.downloads.bytes = std::max(call.downloads.bytes, site.bytes() - call.uploads.bytes);

  if (auto span = std::exchange(current_.span, {})) {
    span->close();
    if (!current_.copies.empty()) call.copies.seconds = 0;
    current_.timed->pending.push_back(
        {call, &op, thread_, std::move(*span), std::exchange(current_.copies, {})});
    s.settle(*current_.timed, kMostPending);
  } else if (current_.timed != nullptr) {
    call.start -= current_.timed->drained - call.on_device;
    current_.timed->queue.file(call, true);
  } else {
    call.file();
  }
  current_.timed = nullptr;

  if (const auto check = std::exchange(current_.check, {}); check && !raised) {
    const double start = clock_now();
    if (const auto error = unlocked(lock, [&] { return check->error(results); })) {
      ++site.verified;
      site.error = std::max(site.error, *error);
    }
    s.latest = clock_now();
    s.overhead += s.latest - start;
    nesting_.exclude(s.latest - start);
  }
}

}  // namespace cliffless::adapter
