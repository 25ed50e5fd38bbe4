// One run of a node, as the selector sees it.
#pragma once

#include "core/parallel.h"
#include "graph/host.h"

namespace cliffless::graph {

// The node writes nothing that it reads, so a rehearsal may use the real output.
template <class Problem>
class NodeCall final : public Call {
 public:
  // `overhead` is what a call of `stock` costs whatever its size, in seconds.
  NodeCall(const Op<Problem>& op, const Problem& problem, const View& output,
           FunctionRef<void()> stock, double overhead = 15e-6)
      : op_(op), p_(problem), output_(output), stock_(stock), overhead_(overhead) {}

  void serve(Key key, const Host& host) {
    Selector::global().serve(op_, key.number(" threads=", thread_count()), *this, host.basis);
  }

 private:
  Refusal refusal(int candidate) override {
    return candidate == kStock ? nullptr : op_.algorithm(candidate).refuse_on_cpu(p_);
  }

  // Stock's result has to be copied into place.
  double estimate(int candidate) override {
    if (candidate != kStock) return op_.algorithm(candidate).estimate(p_);
    return overhead_ + 1.8 * op_.best(p_, op_.not_local).seconds;
  }

  void prepare(int candidate) override {
    if (candidate != kStock && op_.algorithm(candidate).prepare != nullptr)
      op_.algorithm(candidate).prepare(p_);
  }

  void run(int candidate) override {
    rehearse(candidate);
    has_run_ = true;
  }

  void rehearse(int candidate) override {
    candidate == kStock ? stock_() : op_.algorithm(candidate).run(p_);
  }

  void end_rehearsal(int64_t samples) override {
    sample_size_ = samples;
    if (samples > 0) challenger_ = Sample(output_, samples);
  }

  Comparison compare(int server) override {
    if (!has_run_) rehearse(server);
    const Sample served(output_, sample_size_);
    return cliffless::compare({&served, 1}, {&challenger_, 1}, [&](int output, int64_t place) {
      return std::optional(op_.exact(p_, output, place));
    });
  }

  const Op<Problem>& op_;
  const Problem& p_;
  const View& output_;
  const FunctionRef<void()> stock_;
  const double overhead_;
  bool has_run_ = false;
  Sample challenger_;
  int64_t sample_size_ = 0;
};

}  // namespace cliffless::graph
