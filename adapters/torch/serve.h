// The path that every hooked call takes. An op supplies a hook, a struct that holds the call's
// arguments and has:
//
//   Op<Problem>& op() const;
//   Result stock(Purpose) const;               PyTorch's own kernel
//   Refusal describe(Problem&) const;          fills in the problem, with planned outputs
//   StockWork stock_work(const Problem&) const;
//   Result allocate(Problem&, Purpose) const;  optional: for results other than `problem.output`
//   Fingerprint fingerprint() const;           optional: speeds up repeated calls that stock serves
//   unique_ptr<Part> part() const;             optional: a stand-in for a call that works in place
//   void flags(Key&) const;                    optional: settings that change what stock is
//   void cuda_flags(Key&) const;               optional: the same for CUDA tensors
//   void metal_flags(Key&) const;              optional: and for MPS tensors
#pragma once

#include <ATen/CPUFunctions.h>
#include <ATen/Context.h>
#include <ATen/Operators.h>
#include <torch/library.h>

#include <tuple>
#include <utility>

#include "core/parallel.h"
#include "core/pool.h"
#include "fingerprint.h"
#include "gpu/opencl.h"
#include "gpu/runtime.h"
#include "ops/ops.h"
#include "passes.h"
#include "results.h"
#include "select/selector.h"
#include "settings.h"
#include "simd/machine.h"
#include "stock_work.h"
#include "tensors.h"

namespace cliffless::adapter {

// A trial must leave no trace, such as a running statistic that moved.
enum class Purpose { kResult, kTrial };

// Stock's kernels call other ops. While one runs those go straight to stock as well, which keeps
// trials pure and counts each call once.
class Bypass {
 public:
  Bypass() : outer_(std::exchange(flag(), true)) {}
  ~Bypass() { flag() = outer_; }
  Bypass(const Bypass&) = delete;
  Bypass& operator=(const Bypass&) = delete;

  static bool active() { return flag(); }

 private:
  static bool& flag() {
    thread_local bool on = false;
    return on;
  }
  bool outer_;
};

// A program waits for a GPU kernel's compilation only if it asked for that kernel, or for tuning.
inline bool is_hurried(const OpInfo& op) {
  return op.forced == kNoCandidate && !Selector::global().tuning();
}

inline Selector::Basis basis_for(bool deterministic) {
  return deterministic ? Selector::Basis::kRepeatable : Selector::Basis::kMeasurement;
}

// The referee of a comparison. It gives up once it has held the program up for long.
template <class Problem>
auto referee_of(const Op<Problem>& op, const Problem& problem) {
  constexpr double kPatience = 0.1;
  return [&, end = Selector::steady_seconds() + kPatience, last = -1](
             int output, int64_t place) mutable -> std::optional<Terms> {
    const bool first = std::exchange(last, output) != output;
    if (op.exact == nullptr || (!first && Selector::steady_seconds() > end)) return std::nullopt;
    return op.exact(problem, output, place);
  };
}

template <class Result, class Hook, class Problem>
Result run_algorithm(const Hook& hook, const Op<Problem>& op, int candidate, Problem& problem,
                     Purpose purpose) {
  const Pool::Filling filling;
  const Algorithm<Problem>& algorithm = op.algorithm(candidate);
  std::optional<gpu::Hurry> hurry;
  if (algorithm.runs_on != RunsOn::kCpu) hurry.emplace(is_hurried(op));
  Result result;
  if constexpr (requires { problem.allocate; }) {
    problem.allocate = allocate_into(result);
  } else if constexpr (requires { hook.allocate(problem, purpose); }) {
    result = hook.allocate(problem, purpose);
  } else {
    result = allocate(problem.output);
  }
  algorithm.run(problem);
  return result;
}

// Fills in the problem, or says why only stock can serve the call.
template <class Hook, class Problem>
Refusal describe_call(const Hook& hook, const Op<Problem>& op, Problem& problem) {
  if (op.excluded.load(std::memory_order_relaxed)) return "the op is excluded";
  if (const Refusal reason = hook.describe(problem)) return reason;
  return op.invalid(problem);
}

template <class Hook, class Problem>
Refusal describe_call(const Hook& hook, const Op<Problem>& op, Problem& problem,
                      c10::Device device) {
  const OnDevice on_device(device);
  return describe_call(hook, op, problem);
}

template <class Hook>
void add_settings(const Hook& hook, const OpInfo& op, Key& key) {
  key.number(" threads=", thread_count());
  if (op.opencl != kNoCandidate && uses_gpu && gpu::opencl::refusal_unless_forced() == nullptr)
    key.word(" gpu=", gpu::opencl::device_name());
  if constexpr (requires { hook.flags(key); }) hook.flags(key);
}

inline Selector::Basis current_basis() {
  return basis_for(at::globalContext().deterministicAlgorithms());
}

// Of the arguments, and of all else that the choice of a candidate depends on.
template <class Hook>
uint64_t fingerprint_of(const Hook& hook, const OpInfo& op) {
  Key settings(op.name);
  add_settings(hook, op, settings);
  return Fingerprint(hook.fingerprint(), Key::Hash()(settings), current_basis(), op.forced.load(),
                     op.excluded.load(), op.excluded_candidates.load())
      .value();
}

template <class Hook>
auto part_of(const Hook& hook) {
  if constexpr (requires { hook.part(); }) {
    return hook.part();
  } else {
    return nullptr;
  }
}

template <class Hook, class Problem>
class HookedCall final : public Call {
 public:
  using Result = decltype(std::declval<Hook>().stock(Purpose::kResult));

  HookedCall(const Hook& hook, const Op<Problem>& op) : hook_(hook), op_(op) {}

  // See Selector::take_shortcut() for `fingerprint`.
  Result serve(uint64_t fingerprint = 0) {
    const Bypass bypass;
    watch_passes();
    if (const Refusal reason = describe_call(hook_, op_, problem_)) {
      Selector::global().decline(op_, reason, [&] { run(kStock); });
    } else {
      Key key = op_.key(problem_);
      add_settings(hook_, op_, key);
      Selector::global().serve(op_, key, *this, current_basis(), fingerprint);
    }
    return std::move(result_);
  }

 private:
  Refusal refusal(int candidate) override {
    if (candidate == kStock) return nullptr;
    if (candidate != op_.opencl) return op_.algorithm(candidate).refuse_on_cpu(problem_);
    if (op_.forced != candidate) {
      if (!uses_gpu) return kWrongDevice.data();
      if (const Refusal reason = gpu::opencl::refusal_unless_forced()) return reason;
    }
    return op_.algorithm(candidate).refuse(problem_);
  }
  double estimate(int candidate) override {
    return candidate == kStock ? hook_.stock_work(problem_).seconds()
                               : op_.algorithm(candidate).estimate(problem_);
  }
  Pass pass() override { return current_pass(); }
  void run(int candidate) override {
    rehearsal_.reset();  // of one that failed
    result_ = compute(hook_, problem_, candidate, Purpose::kResult);
    has_run_ = true;
  }

  bool in_place() override {
    if constexpr (kHasParts) return hook_.target != nullptr;
    return false;
  }
  void begin_rehearsal() override {
    rehearsal_ = std::make_unique<Rehearsal>(Rehearsal{problem_});
    if constexpr (kHasParts) {
      if (!in_place()) return;
      rehearsal_->part = hook_.part();
      if (const Refusal reason = rehearsal_->part->hook.describe(rehearsal_->problem = {}))
        throw Unavailable(reason);
    }
  }
  void rehearse(int candidate) override {
    Rehearsal& r = *rehearsal_;
    if constexpr (kHasParts) {
      if (in_place()) {
        r.result = compute(r.part->hook, r.problem, candidate, Purpose::kResult);
        return;
      }
    }
    r.result = compute(hook_, r.problem, candidate, Purpose::kTrial);
  }
  void end_rehearsal(int64_t samples) override {
    sample_size_ = samples;
    if (samples > 0) samples_ = samples_of(views_of(rehearsal_->result), samples);
    rehearsal_.reset();
  }

  Comparison compare(int server) override {
    const std::vector<Sample> challenger = std::move(samples_);
    if (has_run_) {
      samples_ = samples_of(views_of(result_), sample_size_);
    } else {
      begin_rehearsal();
      rehearse(server);
      end_rehearsal(sample_size_);
    }
    // The referee needs the operands of a part as they were before it was computed.
    begin_rehearsal();
    const std::unique_ptr<Rehearsal> fresh = std::move(rehearsal_);
    auto referee = referee_of(op_, fresh->problem);
    return cliffless::compare(samples_, challenger,
                              [&](int output, int64_t place) { return referee(output, place); });
  }

  template <class AnyHook>
  Result compute(const AnyHook& hook, Problem& problem, int candidate, Purpose purpose) {
    if (candidate == kStock) return hook.stock(purpose);
    return run_algorithm<Result>(hook, op_, candidate, problem, purpose);
  }

  static constexpr bool kHasParts = requires(const Hook& hook) { hook.part(); };
  struct Rehearsal {
    Problem problem;
    decltype(part_of(std::declval<Hook>())) part{};
    Result result{};
  };

  const Hook& hook_;
  const Op<Problem>& op_;
  Problem problem_;
  Result result_;
  bool has_run_ = false;
  std::unique_ptr<Rehearsal> rehearsal_;
  std::vector<Sample> samples_;
  int64_t sample_size_ = 0;
};

inline bool serving() { return is_enabled.load(std::memory_order_relaxed) && !Bypass::active(); }

template <class Hook>
auto serve(const Hook& hook) {
  if (!serving()) return hook.stock(Purpose::kResult);
  const auto& op = hook.op();
  uint64_t fingerprint = 0;
  if constexpr (requires { hook.fingerprint(); }) {
    fingerprint = fingerprint_of(hook, op);
    decltype(hook.stock(Purpose::kResult)) result;
    const auto stock = [&] {
      const Bypass bypass;
      watch_passes();
      result = hook.stock(Purpose::kResult);
    };
    if (Selector::global().take_shortcut(fingerprint, stock)) return result;
  }
  return HookedCall(hook, op).serve(fingerprint);
}

// Hooks an op on the CPU. `make` is given a call of `stock` and the arguments, and returns a hook.
template <class Result, class... Arguments>
void hook_cpu(torch::Library& aten, const char* name, Result (*stock)(Arguments...), auto make) {
  aten.impl(name, [=](Arguments... arguments) -> Result {
    return serve(make([&] { return stock(arguments...); }, arguments...));
  });
}

// The same for a hook whose members are the arguments of an op of `at::_ops`, in order.
template <class AtenOp, class Hook>
void hook_cpu(torch::Library& aten) {
  [&]<class Result, class... Arguments>(Result (*)(Arguments...)) {
    aten.impl(AtenOp::name,
              [](typename c10::remove_symint<Arguments>::type... arguments) -> Result {
                return serve(Hook{arguments...});
              });
  }(&AtenOp::call);
}

// Each op's file registers its kernels with one of these, at namespace scope.
struct Hooks {
  using Install = void (*)(torch::Library& aten_cpu);
  explicit Hooks(Install install) { all().push_back(install); }

  static std::vector<Install>& all() {
    static std::vector<Install> installers;
    return installers;
  }
};

}  // namespace cliffless::adapter
