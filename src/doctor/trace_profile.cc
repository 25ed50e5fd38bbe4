// Charges a trace's device work to the ops that launched it. A correlation number links the work to
// its launch, and the launch belongs to the op that was running on its thread at that time.
// `External id` would link them directly, but it is wrong in some traces.
#include <tuple>
#include <utility>

#include "doctor/trace.h"
#include "doctor/trace_waits.h"

namespace cliffless::doctor {
namespace {

using Event = Trace::Event;
using Kind = Trace::Kind;

constexpr double kMicrosecond = 1e-6;
constexpr double kRounding = 0.002;  // microseconds: times have three decimals
constexpr double kLongLaunch = 100;  // microseconds; one takes about 5
constexpr size_t kDeepestOps = 1024;

// "train.py(12): step" gives "train.py:12".
std::string line_of(const std::string& frame) {
  const size_t open = frame.rfind(".py(") + 3;
  return frame.substr(0, open) + ':' + frame.substr(open + 1, frame.find(')', open) - open - 1);
}

// Without its return type and its parameters.
std::string_view kernel_name(std::string_view name) {
  if (name.starts_with("void ")) name.remove_prefix(5);
  const size_t parameters = name.ends_with(')') ? name.rfind('(') : name.npos;
  return name.substr(0, std::min<size_t>(parameters == 0 ? name.npos : parameters, 200));
}

class Join {
 public:
  Join(Trace& trace, Window window) : trace_(trace), window_(window), owners_(trace.device.size()) {
    std::ranges::sort(trace.host, {}, [](const Event& e) {
      return std::tuple(e.thread, e.start, -e.duration, e.kind);
    });
    std::ranges::sort(trace.device, {}, &Event::detail);
    for (const Event& event : trace.host) {
      if (event.kind == Kind::kOp) origin_ = std::min(origin_, event.start);
    }
    for (const auto* events : {&trace.host, &trace.device}) {
      if (origin_ < kNone) break;
      for (const Event& event : *events) origin_ = std::min(origin_, event.start);
    }
  }

  Profile run() {
    for (const Event& event : trace_.host) {
      if (event.thread != thread_) {
        close_before(nullptr);
        blind_.end_thread();
        thread_ = event.thread;
        waited_until_ = -kNone;
      }
      close_before(&event);
      visit(event);
    }
    close_before(nullptr);
    charge_orphans();
    profile_.seconds = std::max(last_ - window_.skip, 0.0);
    trace_.device.empty() ? look_for_unseen_device() : charge_device_waits();
    profile_.processes = 1;
    profile_.notes.insert(profile_.notes.begin(), trace_.notes.begin(), trace_.notes.end());
    return std::move(profile_);
  }

 private:
  static constexpr double kNone = std::numeric_limits<double>::infinity();
  struct Open {
    const Event* event;
    bool counted;
  };
  struct Owner {
    Site* site = nullptr;
    bool launched = false;
  };

  double seconds(double microseconds) const { return (microseconds - origin_) * kMicrosecond; }
  bool in_window(const Event& event) const {
    return window_.holds(std::max(seconds(event.start), 0.0));
  }

  void close_before(const Event* next) {
    while (!open_.empty()) {
      const auto [event, counted] = open_.back();
      // In a trace with whole microseconds, a very short op can seem to lie at the very end of the
      // one before it. An op that starts there is taken to follow it, not to be inside it.
      if (next != nullptr && next->end() <= event->end() + kRounding &&
          (next->start < event->end() || next->kind != Kind::kOp))
        return;
      open_.pop_back();
      if (!counted || event->kind != Kind::kOp) continue;
      const Traits& traits = nesting_.innermost().traits;
      if (const auto call =
              nesting_.leave(seconds(event->start) + event->duration * kMicrosecond)) {
        call->file();
        if (trace_.device.empty()) blind_.add(*call, traits);
      }
    }
  }

  void visit(const Event& event) {
    // An event inside an op is counted if that op is, even if it lies outside the time window.
    const auto outer = std::find_if(open_.rbegin(), open_.rend(),
                                    [](const Open& o) { return o.event->kind == Kind::kOp; });
    const bool counted = outer != open_.rend() && (outer->counted || is_operator(*outer->event))
                             ? outer->counted
                             : in_window(event);
    if (counted && event.kind != Kind::kPython) last_ = std::max(last_, seconds(event.end()));
    if (event.kind >= Kind::kLaunch) return launch(event, counted);
    if (open_.size() >= kDeepestOps) return;
    if (counted && event.kind == Kind::kLoader)
      profile_.loader.add({1, event.duration * kMicrosecond, 0, {}});
    if (counted && event.kind == Kind::kOp) enter(event);
    open_.push_back({&event, counted});
  }

  bool is_operator(const Event& event) {
    return profile_.op(trace_.names[event.value]).traits.is_operator;
  }

  void enter(const Event& event) {
    Op& op = profile_.op(trace_.names[event.value]);
    if (op.name.starts_with("autograd::engine")) ++profile_.backward_nodes;
    needs_device_ |= op.traits.needs_device;
    if (nesting_.in_call() || !op.traits.is_operator) {
      nesting_.enter(op, seconds(event.start));
      if (op.traits.is_copy && nesting_.copy_is_hidden(false))
        nesting_.hidden_copy(0, "an argument");
      return;
    }
    std::string where, module;
    bool in_loader = false, backward = false;
    for (const Open& outer : open_) {
      in_loader |= outer.event->kind == Kind::kLoader;
      backward |= outer.event->kind == Kind::kOp &&
                  trace_.names[outer.event->value].starts_with("autograd::engine");
      if (outer.event->kind != Kind::kPython) continue;
      const std::string& frame = trace_.names[outer.event->value];
      if (frame.starts_with("nn.Module: ")) {
        module = frame.substr(frame.find(' ') + 1);
      } else if (outer.event->value != 0) {
        where = line_of(frame);
      }
    }
    Site& site = profile_.site(op, mix(event.detail, (in_loader ? 1 : 0) + (backward ? 2 : 0)));
    if (site.op.empty()) {
      site.op = op.name;
      site.arguments = trace_.signatures[event.detail];
      site.in_loader = in_loader;
      site.backward = backward;
    }
    nesting_.enter(op, seconds(event.start), &site, site.place(where, module));
  }

  // For work that no operator launched: a compiled kernel's, or that of "(no op)".
  Site& site_named(Op& op) {
    Site& site = profile_.site(op, 0);
    site.op = op.name;
    return site;
  }

  Site& charge(const Event& work) {
    const double time = work.duration * kMicrosecond;
    last_ = std::max(last_, seconds(work.end()));
    if (nesting_.empty()) {
      ++profile_.op("(no op)").calls;
      profile_.op("(no op)").on_device += time;
    } else {
      if (work.kind != Kind::kKernel) nesting_.transfer(work.kind == Kind::kUpload, work.value);
      nesting_.device_work(time);
      if (work.kind == Kind::kKernel && nesting_.in_call()) nesting_.call().computing += time;
    }
    Site& site = nesting_.in_call()
                     ? *nesting_.call().site
                     : site_named(nesting_.empty() ? profile_.op("(no op)") : nesting_.innermost());
    if (!nesting_.in_call()) {
      // A compiled kernel has an event of its own on the host, which holds nothing but its launch.
      const bool is_compiled = site.op.starts_with("triton_") && !open_.empty();
      const double host = is_compiled ? open_.back().event->duration * kMicrosecond : 0;
      Call{.site = &site, .host = host, .on_device = time}.file();
    }
    site.device = "gpu";
    return site;
  }

  // The ops of a replayed graph are not in the trace, so its kernels go by their own names.
  Site& charge_replayed(const Event& work) {
    const double time = work.duration * kMicrosecond;
    last_ = std::max(last_, seconds(work.end()));
    Op& op = profile_.op(work.kind == Kind::kKernel ? kernel_name(trace_.names[work.value])
                                                    : "(copy in a graph)");
    ++op.calls;
    op.on_device += time;
    Site& site = site_named(op);
    site.device = "gpu";
    Call{.site = &site, .on_device = time}.file();
    return site;
  }

  void launch(const Event& event, bool counted) {
    auto work = std::ranges::lower_bound(trace_.device, event.detail, {}, &Event::detail);
    for (; event.detail >= 0 && work != trace_.device.end() && work->detail == event.detail;
         ++work) {
      Owner& owner = owners_[work - trace_.device.begin()];
      if (owner.launched) break;
      owner.launched = true;
      if (counted)
        owner.site = event.kind == Kind::kGraphLaunch ? &charge_replayed(*work) : &charge(*work);
    }
    if (!counted || !nesting_.in_call()) return;
    Site* const site = nesting_.call().site;
    site->device = "gpu";
    needs_device_ = true;
    if (event.kind != Kind::kWait && event.duration <= kLongLaunch) return;
    // A runtime's call may enclose its driver's.
    const Span wait{std::max(event.start, waited_until_), event.end(), site};
    if (wait.end <= wait.start) return;
    (event.kind == Kind::kWait ? syncs_ : stalls_).push_back(wait);
    waited_until_ = wait.end;
  }

  void charge_orphans() {
    int64_t orphans = 0;
    for (size_t i = 0; i < owners_.size(); ++i) {
      if (owners_[i].launched || !in_window(trace_.device[i])) continue;
      owners_[i].site = &charge(trace_.device[i]);
      ++orphans;
    }
    if (orphans > 0)
      profile_.note(std::to_string(orphans) +
                    " device events have no launch in the trace, and count as \"(no op)\".");
  }

  void charge_device_waits() {
    std::deque<Span> work;
    for (; !trace_.device.empty(); trace_.device.pop_back(), owners_.pop_back()) {
      if (Site* site = owners_.back().site)
        work.push_back({trace_.device.back().start, trace_.device.back().end(), site});
    }
    profile_.communicating = exposed_communication(profile_, work);
    charge_waits(profile_, std::move(work), syncs_, stalls_);
  }

  void look_for_unseen_device() {
    if (!blind_.charge(profile_, needs_device_) && !needs_device_) return;
    for (auto& [key, site] : profile_.sites) {
      if (site.on_cpu()) site.device = "unknown";
    }
    profile_.note(
        "The program uses a device whose work the trace does not show, so all times are the "
        "host's, and waits count as outside any op.");
  }

  Trace& trace_;
  Window window_;
  std::deque<Owner> owners_;  // of the device events
  std::deque<Span> syncs_, stalls_;
  double waited_until_ = -kNone;  // on this thread
  BlindWaits blind_;
  bool needs_device_ = false;
  double origin_ = kNone;
  double last_ = 0;  // seconds

  Profile profile_;
  uint16_t thread_ = 0;
  std::vector<Open> open_;
  Nesting nesting_;
};

}  // namespace

Profile profile_of(Trace trace, Window window) { return Join(trace, window).run(); }

}  // namespace cliffless::doctor
