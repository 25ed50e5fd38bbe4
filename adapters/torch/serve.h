// The path that every hooked call takes. An op supplies a hook, a struct that holds the call's
// arguments and has:
//
//   static Op<Problem>& op();
//   Result stock(Purpose) const;               PyTorch's own kernel
//   Refusal describe(Problem&) const;          fills in the problem, with planned outputs
//   Result allocate(Problem&, Purpose) const;  gives those outputs memory
//                                              (absent if the problem has an Allocate)
//   double stock_seconds(const Problem&) const;
//   void expect_trial() const;                 optional: keeps an input that the call overwrites
//   void flags(Key&) const;                    optional: settings that change what stock is
#pragma once

#include <ATen/Context.h>
#include <torch/library.h>

#include <tuple>
#include <utility>

#include "core/parallel.h"
#include "gpu/opencl.h"
#include "gpu/runtime.h"
#include "ops/ops.h"
#include "select/compare.h"
#include "select/selector.h"
#include "settings.h"
#include "simd/machine.h"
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

// Whether `holds` for the views of each tensor of one result and its counterpart in the other.
template <class Holds>
bool all_pairs(const at::Tensor& a, const at::Tensor& b, const Holds& holds) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
  Borrower borrow;
  return a.sizes() == b.sizes() && holds(borrow(a), borrow(b));
}

template <class Holds, class... Tensors>
bool all_pairs(const std::tuple<Tensors...>& a, const std::tuple<Tensors...>& b,
               const Holds& holds) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return (all_pairs(std::get<kIndex>(a), std::get<kIndex>(b), holds) && ...);
  }(std::index_sequence_for<Tensors...>());
}

// A program waits for a GPU kernel's compilation only if it asked for that kernel, or for tuning.
inline bool is_hurried(const OpInfo& op) {
  return op.forced == kNoCandidate && !Selector::global().tuning();
}

template <class Result, class Hook, class Problem>
Result run_algorithm(const Hook& hook, const Op<Problem>& op, int candidate, Problem& problem,
                     Purpose purpose) {
  const Algorithm<Problem>& algorithm = op.algorithm(candidate);
  std::optional<gpu::Hurry> hurry;
  if (algorithm.runs_on != RunsOn::kCpu) hurry.emplace(is_hurried(op));
  Result result;
  if constexpr (requires { problem.allocate; }) {
    problem.allocate = allocate_into(result);
  } else {
    result = hook.allocate(problem, purpose);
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

template <class Hook, class Problem>
class HookedCall final : public Call {
 public:
  using Result = decltype(std::declval<Hook>().stock(Purpose::kResult));

  HookedCall(const Hook& hook, const Op<Problem>& op) : hook_(hook), op_(op) {}

  Result serve() {
    const Bypass bypass;
    if (const Refusal reason = describe_call(hook_, op_, problem_)) {
      Selector::global().decline(op_, reason, [&] { run(kStock); });
    } else {
      Key key = op_.key(problem_);
      key.number(" threads=", thread_count());
      if (op_.opencl != kNoCandidate && uses_gpu && gpu::opencl::refusal_unless_forced() == nullptr)
        key.word(" gpu=", gpu::opencl::device_name());
      if constexpr (requires { hook_.flags(key); }) hook_.flags(key);
      Selector::global().serve(op_, key, *this, at::globalContext().deterministicAlgorithms());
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
    return candidate == kStock ? hook_.stock_seconds(problem_)
                               : op_.algorithm(candidate).estimate(problem_);
  }
  void expect_trial() override {
    if constexpr (requires { hook_.expect_trial(); }) hook_.expect_trial();
  }
  void run(int candidate) override { result_ = compute(candidate, Purpose::kResult); }
  bool trial(int candidate) override {
    return all_pairs(result_, compute(candidate, Purpose::kTrial), &results_agree);
  }

  void rehearse(int candidate) override { compute(candidate, Purpose::kTrial); }

  std::optional<double> audit() override {
    double largest = 0;
    try {
      if (hook_.stock_seconds(problem_) == kNever) return std::nullopt;
      const bool alike =
          all_pairs(hook_.stock(Purpose::kTrial), result_, [&](const View& a, const View& b) {
            largest = std::max(largest, relative_difference(a, b, 1 << 16));
            return true;
          });
      return alike ? largest : kNever;
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

  Result compute(int candidate, Purpose purpose) {
    if (candidate == kStock) return hook_.stock(purpose);
    return run_algorithm<Result>(hook_, op_, candidate, problem_, purpose);
  }

  const Hook& hook_;
  const Op<Problem>& op_;
  Problem problem_;
  Result result_;
};

inline bool serving() { return is_enabled.load(std::memory_order_relaxed) && !Bypass::active(); }

template <class Hook>
auto serve(const Hook& hook) {
  if (!serving()) return hook.stock(Purpose::kResult);
  return HookedCall(hook, Hook::op()).serve();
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
