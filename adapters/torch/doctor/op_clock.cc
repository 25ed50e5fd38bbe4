// The time of each outermost op, for `try` and `run --report`. Those measure the program, so this
// must not slow it: where ops are many and small, it watches only a part of the run.
#include <ATen/record_function.h>

#include <mutex>

#include "core/chore.h"
#include "doctor/nesting.h"
#include "entry.h"
#include "select/selector.h"

namespace cliffless::adapter {
namespace {

class OpClock {
 public:
  // Never destroyed, as ops may run while the process exits.
  static inline OpClock* instance = nullptr;
  static inline at::CallbackHandle callback = at::INVALID_CALLBACK_HANDLE;

  void enter(const char* name) {
    const std::lock_guard lock(mutex_);
    doctor::Op& op = profile_.op(name);
    doctor::Nesting& nesting = own_nesting();
    doctor::Site* const site =
        op.traits.is_operator && !nesting.in_call() ? &profile_.site(op, 0) : nullptr;
    if (site != nullptr && site->op.empty()) site->op = op.name;
    nesting.enter(op, Selector::steady_seconds(), site);
    ++events_;
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    const double now = Selector::steady_seconds();
    if (own_nesting().empty()) return;
    if (const auto call = own_nesting().leave(now)) {
      call->file();
      if (paused_at_ == 0) lately_[call->site] += call->host;
    }
    if (paused_at_ == 0 && is_in_debt(now)) {
      paused_at_ = now;
      at::disableCallback(callback);
      static auto* const resumer = new Chore(0.2, [] { return instance->try_to_resume(); });
      resumer->request();
    } else if (paused_at_ == 0 && now > lately_since_ + kLongestSample) {
      start_sample(now);
    }
  }

  std::string text() {
    const std::lock_guard lock(mutex_);
    account_for_pause(Selector::steady_seconds());
    return to_text(profile_);
  }

 private:
  static constexpr double kEventSeconds = 0.5e-6, kFreeSeconds = 10e-3, kShareOfTime = 0.01;
  static constexpr double kLongestSample = 0.2;

  // A forked child has a clock of its own.
  doctor::Nesting& own_nesting() {
    thread_local std::pair<const OpClock*, doctor::Nesting> mine;
    if (mine.first != this) mine = {this, {}};
    return mine.second;
  }

  bool is_in_debt(double now) const {
    return static_cast<double>(events_) * kEventSeconds >
           kFreeSeconds + kShareOfTime * (now - start_);
  }

  void start_sample(double now) {
    lately_.clear();
    lately_since_ = now;
  }

  // The ops just before a pause stand for those in it.
  void account_for_pause(double now) {
    if (paused_at_ == 0) return;
    const double scale = (now - paused_at_) / std::max(paused_at_ - lately_since_, 1e-3);
    paused_at_ = 0;
    for (const auto& [site, seconds] : lately_) site->own += seconds * scale;
    start_sample(now);
  }

  // Returns whether it has to wait longer.
  bool try_to_resume() {
    const std::lock_guard lock(mutex_);
    const double now = Selector::steady_seconds();
    if (is_in_debt(now)) return true;
    account_for_pause(now);
    at::reenableCallback(callback);
    return false;
  }

  std::mutex mutex_;
  doctor::Profile profile_;
  const double start_ = Selector::steady_seconds();
  int64_t events_ = 0;
  double paused_at_ = 0;
  std::unordered_map<doctor::Site*, double> lately_;  // seconds
  double lately_since_ = start_;
};

}  // namespace
}  // namespace cliffless::adapter

void cliffless_start_op_clock() {
  using cliffless::adapter::OpClock;
  OpClock::instance = new OpClock;
  if (OpClock::callback != at::INVALID_CALLBACK_HANDLE)
    return at::reenableCallback(OpClock::callback);
  const auto enter =
      [](const at::RecordFunction& function) -> std::unique_ptr<at::ObserverContext> {
    if (!function.isAsync()) OpClock::instance->enter(function.name());
    return nullptr;
  };
  const auto leave = [](const at::RecordFunction& function, at::ObserverContext*) {
    if (!function.isAsync()) OpClock::instance->leave();
  };
  OpClock::callback = at::addGlobalCallback(
      at::RecordFunctionCallback(enter, leave).scopes({at::RecordScope::FUNCTION}));
}

const char* cliffless_read_op_clock() {
  thread_local std::string text;
  text = cliffless::adapter::OpClock::instance->text();
  return text.c_str();
}
