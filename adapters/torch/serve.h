// The path that every hooked call takes. An op supplies a hook, a struct that holds the call's
// arguments and has:
//
//   static Op<Problem>& op();
//   Result stock(Purpose) const;               PyTorch's own kernel
//   Refusal describe(Problem&) const;          fills in the problem, with planned outputs
//   Result allocate(Problem&, Purpose) const;  gives those outputs memory
//                                              (absent if the problem has an Allocate)
//   double stock_seconds(const Problem&) const;
//   void flags(Key&) const;                    optional: settings that change what stock is
#pragma once

#include <ATen/Context.h>
#include <torch/library.h>

#include <tuple>
#include <utility>

#include "core/parallel.h"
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

inline bool agree(const at::Tensor& a, const at::Tensor& b) {
  Borrower borrow;
  return a.defined() == b.defined() && results_agree(borrow(a), borrow(b));
}

template <class... Tensors>
bool agree(const std::tuple<Tensors...>& a, const std::tuple<Tensors...>& b) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return (agree(std::get<kIndex>(a), std::get<kIndex>(b)) && ...);
  }(std::index_sequence_for<Tensors...>());
}

// Fills in the problem, or says why only stock can serve the call.
template <class Hook, class Problem>
Refusal describe_call(const Hook& hook, const Op<Problem>& op, Problem& problem) {
  if (op.excluded.load(std::memory_order_relaxed)) return "the op is excluded";
  if (const Refusal reason = hook.describe(problem)) return reason;
  return op.invalid(problem);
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
      if constexpr (requires { hook_.flags(key); }) hook_.flags(key);
      Selector::global().serve(op_, key, *this, at::globalContext().deterministicAlgorithms());
    }
    return std::move(result_);
  }

 private:
  Refusal refusal(int candidate) override {
    return candidate == kStock ? nullptr : op_.algorithm(candidate).refuse_on_cpu(problem_);
  }
  double estimate(int candidate) override {
    return candidate == kStock ? hook_.stock_seconds(problem_)
                               : op_.algorithm(candidate).estimate(problem_);
  }
  void run(int candidate) override { result_ = compute(candidate, Purpose::kResult); }
  bool trial(int candidate) override { return agree(result_, compute(candidate, Purpose::kTrial)); }

  void rehearse(int candidate) override { compute(candidate, Purpose::kTrial); }

  Result compute(int candidate, Purpose purpose) {
    if (candidate == kStock) return hook_.stock(purpose);
    Result result;
    if constexpr (requires { problem_.allocate; }) {
      problem_.allocate = allocate_into(result);
    } else {
      result = hook_.allocate(problem_, purpose);
    }
    op_.algorithm(candidate).run(problem_);
    return result;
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
